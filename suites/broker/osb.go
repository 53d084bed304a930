package broker

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/skewwalk/skewwalk/framework"
)

const (
	apiRoot        = "/brokers/template.openshift.io/v2"
	versionHeader  = "X-Broker-API-Version"
	identityHeader = "X-Broker-API-Originating-Identity"

	inProgress = "in progress"
	succeeded  = "succeeded"
)

// call is a request of the Open Service Broker API.
type call struct {
	name, method, path string
	query              url.Values
	header             http.Header
	body               []byte
}

type parameters map[string]string

type requestBody struct {
	ServiceID  string         `json:"service_id"`
	PlanID     string         `json:"plan_id"`
	Context    requestContext `json:"context"`
	Parameters parameters     `json:"parameters,omitempty"`
}

type requestContext struct {
	Platform  string `json:"platform"`
	Namespace string `json:"namespace"`
}

func catalog() call { return call{name: "catalog", method: http.MethodGet, path: "/catalog"} }

func (i instance) provision(given parameters) call {
	return call{name: "provision", method: http.MethodPut, path: i.path(), query: url.Values{"accepts_incomplete": {"true"}}, body: i.body(given)}
}

func (i instance) deprovision() call {
	query := i.ids()
	query.Set("accepts_incomplete", "true")
	return call{name: "deprovision", method: http.MethodDelete, path: i.path(), query: query}
}

func (i instance) poll(operation string) call {
	return call{name: "last_operation", method: http.MethodGet, path: i.path() + "/last_operation", query: url.Values{"operation": {operation}}}
}

func (i instance) bind(id string) call {
	return call{name: "bind", method: http.MethodPut, path: i.path() + "/service_bindings/" + id, body: i.body(nil)}
}

func (i instance) unbind(id string) call {
	return call{name: "unbind", method: http.MethodDelete, path: i.path() + "/service_bindings/" + id, query: i.ids()}
}

func (i instance) path() string { return "/service_instances/" + i.ID }

func (i instance) ids() url.Values {
	return url.Values{"service_id": {i.ServiceID}, "plan_id": {i.ServiceID}}
}

func (i instance) body(given parameters) []byte {
	return toJSON(requestBody{i.ServiceID, i.ServiceID, requestContext{"kubernetes", i.Namespace}, given})
}

func (c call) withHeader(name, value string) call {
	c.header = http.Header{}
	c.header.Set(name, value)
	return c
}

func (c call) as(user string) call { return c.withHeader(identityHeader, identity(user)) }

func (c call) withBody(body string) call {
	c.body = []byte(body)
	return c
}

func (c call) synchronous() call {
	c.query = maps.Clone(c.query)
	c.query.Del("accepts_incomplete")
	return c
}

func identity(user string) string {
	return "kubernetes " + base64.StdEncoding.EncodeToString(toJSON(struct {
		Username string `json:"username"`
	}{user}))
}

func toJSON(value any) []byte {
	GinkgoHelper()
	data, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return data
}

// answer is the broker's response, or why there is none. It can hold
// credentials, so it is never given to a matcher whole.
type answer struct {
	to     string
	status int
	err    error

	Services    []service   `json:"services"`
	Operation   string      `json:"operation"`
	State       string      `json:"state"`
	Credentials credentials `json:"credentials"`
	Description string      `json:"description"`
}

// send makes one attempt. It never fails the spec, so any goroutine may call it.
func (p *platform) send(ctx context.Context, c call) answer {
	a := answer{to: c.name}
	ctx, cancel := context.WithTimeout(ctx, p.Timeout())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, c.method, p.broker.URL+apiRoot+c.path, bytes.NewReader(c.body))
	if err != nil {
		return answer{to: c.name, err: err}
	}
	request.URL.RawQuery = c.query.Encode()
	request.Header.Set("Authorization", "Bearer "+p.token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(versionHeader, "2.13")
	request.Header.Set(identityHeader, identity(p.user()))
	maps.Copy(request.Header, c.header)
	response, err := p.broker.HTTPClient.Do(request)
	if err != nil {
		return answer{to: c.name, err: err}
	}
	defer func() { _ = response.Body.Close() }()
	a.status = response.StatusCode
	body, err := io.ReadAll(response.Body)
	if err == nil {
		err = json.Unmarshal(body, &a)
	}
	if err != nil {
		a.err = fmt.Errorf("reading the body of a %d: %w", a.status, err)
	}
	return a
}

// check returns an error unless the answer has one of the statuses.
func (a answer) check(statuses ...int) error {
	if a.err != nil {
		return fmt.Errorf("%s got no usable answer: %w", a.to, a.err)
	}
	if !slices.Contains(statuses, a.status) {
		return fmt.Errorf("%s answered %d, expected %s: %s", a.to, a.status, strings.Trim(fmt.Sprint(statuses), "[]"), a.Description)
	}
	return nil
}

// expect sends a call and fails the spec unless it gets the status.
func (p *platform) expect(ctx context.Context, status int, c call) answer {
	GinkgoHelper()
	a := p.send(ctx, c)
	if err := a.check(status); err != nil {
		Fail(err.Error())
	}
	return a
}

// awaitProvisioned polls until the operation has succeeded.
func (p *platform) awaitProvisioned(ctx context.Context, i instance, operation string) {
	GinkgoHelper()
	p.Await(ctx, "provisioning to succeed", func(ctx context.Context) error {
		return p.send(ctx, i.poll(operation)).progress()
	})
}

// progress is nil once an operation has succeeded, and final if it cannot.
func (a answer) progress() error {
	if err := a.check(http.StatusOK); err != nil || a.State == succeeded {
		return framework.Final(err)
	}
	err := fmt.Errorf("its state is %q: %s", a.State, a.Description)
	if a.State == inProgress {
		return err
	}
	return framework.Final(err)
}

// provide provisions a new instance of a service, and waits for it.
func (p *platform) provide(ctx context.Context, serviceID string, given parameters) instance {
	GinkgoHelper()
	i := p.newInstance(serviceID)
	p.awaitProvisioned(ctx, i, p.expect(ctx, http.StatusAccepted, i.provision(given)).Operation)
	return i
}

// deprovision removes an instance, and waits until the broker says that it is gone.
func (p *platform) deprovision(ctx context.Context, i instance) {
	GinkgoHelper()
	operation := p.expect(ctx, http.StatusAccepted, i.deprovision()).Operation
	p.Await(ctx, "deprovisioning to end", func(ctx context.Context) error {
		a := p.send(ctx, i.poll(operation))
		if a.check(http.StatusGone) == nil {
			return nil
		}
		return a.progress()
	})
}

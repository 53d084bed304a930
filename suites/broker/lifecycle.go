package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	templatev1 "github.com/openshift/api/template/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
)

type service struct {
	ID       string `json:"id"`
	Bindable bool   `json:"bindable"`
	Plans    []struct {
		ID      string `json:"id"`
		Schemas struct {
			Instance struct {
				Create struct {
					Parameters struct {
						Required []string `json:"required"`
					} `json:"parameters"`
				} `json:"create"`
			} `json:"service_instance"`
		} `json:"schemas"`
	} `json:"plans"`
}

func lifecycleSpecs(p *platform) {
	It("lists, provisions, binds, unbinds and deprovisions an ephemeral Jenkins with a generated password", framework.DependsOn(skew.ControllerManager), framework.Conformance, func(ctx context.Context) {
		By("finding the template in the catalog")
		serviceID := p.publish(ctx, ephemeral(p.AgentPod("v1")))
		listed := p.awaitListed(ctx, serviceID)
		Expect(listed.Bindable).To(BeTrue(), "the service must be bindable")
		Expect(listed.Plans).To(HaveExactElements(HaveField("ID", serviceID)))
		Expect(listed.Plans[0].Schemas.Instance.Create.Parameters.Required).To(ConsistOf("HOST"))

		By("provisioning it")
		i := p.provide(ctx, serviceID, withHost())
		Expect(p.inventory(ctx).names()).To(ConsistOf(jenkinsObjects(i)))
		var server appsv1.Deployment
		var record templatev1.TemplateInstance
		p.read(ctx, jenkins, &server)
		p.read(ctx, i.ID, &record)
		Expect(server.Status.AvailableReplicas).To(BeEquivalentTo(1), "provisioning must wait for the Deployment")
		Expect(server.Labels).To(HaveKeyWithValue(templatev1.TemplateInstanceOwner, string(record.UID)))

		By("binding and unbinding")
		binding := newID()
		p.expect(ctx, http.StatusCreated, i.bind(binding)).Credentials.mustEqual(p.jenkinsCredentials(ctx, defaultUser, p.generatedPassword(ctx)))
		Expect(p.bindingsOf(ctx, i)).To(ConsistOf(binding))
		p.expect(ctx, http.StatusOK, i.unbind(binding))
		Expect(p.bindingsOf(ctx, i)).To(BeEmpty(), "the bindings that remain after the unbind")

		By("deprovisioning")
		p.deprovision(ctx, i)
		p.awaitNothingLeft(ctx)
		p.expect(ctx, http.StatusGone, i.deprovision())
	})

	It("provisions a persistent Jenkins with the given parameters, and removes its claim with it", framework.DependsOn(skew.ControllerManager), framework.Conformance, func(ctx context.Context) {
		given := parameters{"HOST": jenkinsHost, "USERNAME": "builder", "PASSWORD": rand.Text() + ` "é\`}
		i := p.provide(ctx, p.publish(ctx, persistent(p.AgentPod("v1"))), given)
		Expect(p.inventory(ctx).names()).To(ConsistOf(append(jenkinsObjects(i), "PersistentVolumeClaim/"+jenkins)))
		var claim corev1.PersistentVolumeClaim
		p.read(ctx, jenkins, &claim)
		Expect(claim.Spec.Resources.Requests.Storage().String()).To(Equal(claimSize))

		By("binding")
		p.expect(ctx, http.StatusCreated, i.bind(newID())).Credentials.mustEqual(p.jenkinsCredentials(ctx, given["USERNAME"], given["PASSWORD"]))

		By("deprovisioning")
		p.deprovision(ctx, i)
		p.awaitNothingLeft(ctx)
	})

	It("binds credentials that open the provisioned service", framework.DependsOn(skew.Scheduler, skew.Kubelet, skew.Proxy), framework.Conformance, framework.Needs(framework.Kubelets), func(ctx context.Context) {
		i := p.provide(ctx, p.publish(ctx, ephemeral(p.AgentPod("v1"))), withHost())
		bound := p.expect(ctx, http.StatusCreated, i.bind(newID())).Credentials

		pod := p.awaitJenkinsPod(ctx, "a ready pod", framework.PodReady)
		p.Await(ctx, "the Service to lead to the pod", func(ctx context.Context) error {
			var front corev1.Service
			p.read(ctx, frontend().Name, &front)
			// The proxy would drop the credentials, so they go to the pod directly below.
			_, err := p.Typed.CoreV1().Services(p.Namespace).ProxyGet("http", front.Name, cmp.Or(front.Spec.Ports[0].Name, fmt.Sprint(front.Spec.Ports[0].Port)), "/", nil).DoRaw(ctx)
			if err != nil {
				return errors.New(err.Error()) // The proxy's error is the Service's, not a fault of the API server.
			}
			return nil
		})
		logIn := func(password string) int {
			GinkgoHelper()
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+jenkins+"/private", nil)
			Expect(err).NotTo(HaveOccurred())
			request.SetBasicAuth(bound["username"], password)
			toPod := p.PodClient(pod, jenkinsPort)
			toPod.Timeout = p.Timeout()
			response, err := toPod.Do(request)
			Expect(err).NotTo(HaveOccurred())
			_ = response.Body.Close()
			return response.StatusCode
		}
		Expect(logIn(bound["password"])).To(Equal(http.StatusOK), "with the bound password")
		Expect(logIn("wrong")).To(Equal(http.StatusUnauthorized), "with a wrong password")
	})
}

func jenkinsObjects(i instance) []string {
	return append(i.records(), "Secret/"+jenkins, "Deployment/"+jenkins, "Service/"+jenkins, "Route/"+jenkins)
}

// awaitListed allows for a broker that serves its catalog from a cache.
func (p *platform) awaitListed(ctx context.Context, serviceID string) (listed service) {
	GinkgoHelper()
	p.Await(ctx, "the catalog to list the template", func(ctx context.Context) error {
		a := p.send(ctx, catalog())
		if err := a.check(http.StatusOK); err != nil {
			return framework.Final(err)
		}
		n := slices.IndexFunc(a.Services, func(s service) bool { return s.ID == serviceID })
		if n < 0 {
			return fmt.Errorf("none of its %d services has the template's UID as its ID", len(a.Services))
		}
		listed = a.Services[n]
		return nil
	})
	return listed
}

func (p *platform) bindingsOf(ctx context.Context, i instance) []string {
	GinkgoHelper()
	owner := i.owner()
	p.read(ctx, i.ID, owner)
	return owner.Spec.BindingIDs
}

func (p *platform) awaitJenkinsPod(ctx context.Context, expected string, suits func(*corev1.Pod) bool) (found *corev1.Pod) {
	GinkgoHelper()
	p.Await(ctx, "the instance to have "+expected, func(ctx context.Context) error {
		pods, err := p.jenkinsPods(ctx)
		if err != nil {
			return err
		}
		var others []string
		for _, pod := range pods {
			if suits(&pod) {
				found = &pod
				return nil
			}
			others = append(others, framework.DescribePod(&pod))
		}
		return fmt.Errorf("its pods are %q", others)
	})
	return found
}

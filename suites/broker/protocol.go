package broker

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skewwalk/skewwalk/framework"
)

// refused is a request that the broker must turn down.
type refused struct {
	what   string
	status int
	call   call
}

func protocolSpecs(p *platform) {
	It("accepts repeated requests, and refuses conflicting ones and unknown IDs", framework.Conformance, func(ctx context.Context) {
		serviceID := p.publish(ctx, note())
		i, binding := p.provide(ctx, serviceID, withHost()), newID()
		before := p.inventory(ctx)

		By("repeating a provision and a bind")
		p.expect(ctx, http.StatusOK, i.provision(withHost()))
		p.expect(ctx, http.StatusCreated, i.bind(binding)).Credentials.mustEqual(credentials{"username": defaultUser})
		p.expect(ctx, http.StatusOK, i.bind(binding)).Credentials.mustEqual(credentials{"username": defaultUser})

		By("contradicting them, and naming what does not exist")
		otherService, unknown := i, p.newInstance(serviceID)
		otherService.ServiceID = p.publish(ctx, newTemplate("empty"))
		p.expectRefused(ctx, []refused{
			{"a repeat with another value", http.StatusConflict, i.provision(parameters{"HOST": "other"})},
			{"a repeat with a further parameter", http.StatusConflict, i.provision(parameters{"HOST": jenkinsHost, "USERNAME": "other"})},
			{"a repeat with another service", http.StatusConflict, otherService.provision(withHost())},
			{"a bind with another service", http.StatusBadRequest, otherService.bind(newID())},
			{"an unknown service", http.StatusBadRequest, p.newInstance(newID()).provision(withHost())},
			{"an unknown instance", http.StatusBadRequest, unknown.bind(newID())},
			{"an unknown instance", http.StatusGone, unknown.unbind(binding)},
			{"an unknown instance", http.StatusGone, unknown.deprovision()},
			{"an unknown binding", http.StatusGone, i.unbind(newID())},
		})
		Expect(p.inventory(ctx)).To(Equal(before))
		Expect(p.bindingsOf(ctx, i)).To(ConsistOf(binding))

		By("repeating an unbind")
		p.expect(ctx, http.StatusOK, i.unbind(binding))
		p.expect(ctx, http.StatusGone, i.unbind(binding))
	})

	It("refuses malformed, oversized and incomplete requests and old API versions, and creates nothing", framework.Conformance, func(ctx context.Context) {
		i := p.newInstance(p.publish(ctx, note()))
		valid := i.provision(withHost())
		badID, noNamespace := i, i
		badID.ID, noNamespace.Namespace = "Not_a_UUID", ""

		p.expectRefused(ctx, []refused{
			{"API version 2.6", http.StatusPreconditionFailed, valid.withHeader(versionHeader, "2.6")},
			{"no API version", http.StatusPreconditionFailed, catalog().withHeader(versionHeader, "")},
			{"no accepts_incomplete", http.StatusUnprocessableEntity, valid.synchronous()},
			{"no originating identity", http.StatusBadRequest, valid.withHeader(identityHeader, "")},
			{"a malformed identity", http.StatusBadRequest, valid.withHeader(identityHeader, "kubernetes ???")},
			{"a malformed instance ID", http.StatusBadRequest, badID.provision(withHost())},
			{"no namespace", http.StatusBadRequest, noNamespace.provision(withHost())},
			{"no body", http.StatusBadRequest, valid.withBody("")},
			{"a body that is cut short", http.StatusBadRequest, valid.withBody(string(valid.body[:len(valid.body)-1]))},
			{"text after the body", http.StatusBadRequest, valid.withBody(string(valid.body) + "}")},
			{"a body of the wrong type", http.StatusBadRequest, valid.withBody("[]")},
			{"a body of a megabyte", http.StatusRequestEntityTooLarge, valid.withBody(string(valid.body) + strings.Repeat(" ", 1<<20))},
		})
		Expect(p.expect(ctx, http.StatusBadRequest, i.provision(nil)).Description).To(ContainSubstring("HOST"), "it must name the missing parameter")
		Expect(p.inventory(ctx)).To(BeEmpty())

		By("sending the request that each of those was a variation of")
		p.expect(ctx, http.StatusAccepted, valid)
	})

	It("refuses unknown callers and users without rights, and creates nothing", framework.Conformance, func(ctx context.Context) {
		serviceID := p.publish(ctx, note())
		existing, wanted, binding := p.provide(ctx, serviceID, withHost()), p.newInstance(serviceID), newID()
		p.expect(ctx, http.StatusCreated, existing.bind(binding))
		order := wanted.provision(parameters{"HOST": "wanted"})
		stranger, restricted := p.Namespace+"-stranger", p.Namespace+"-restricted"
		p.grant(ctx, restricted, "secrets")
		outsider := p.outsiderToken(ctx)
		before := p.inventory(ctx)

		p.expectRefused(ctx, []refused{
			{"no token", http.StatusUnauthorized, order.withHeader("Authorization", "")},
			{"an invalid token", http.StatusUnauthorized, order.withHeader("Authorization", "Bearer invalid")},
			{"a caller without rights", http.StatusForbidden, order.withHeader("Authorization", "Bearer "+outsider)},
			{"a user without rights", http.StatusForbidden, order.as(stranger)},
			{"a user without rights", http.StatusForbidden, existing.bind(newID()).as(stranger)},
			{"a user without rights", http.StatusForbidden, existing.unbind(binding).as(stranger)},
			{"a user without rights", http.StatusForbidden, existing.deprovision().as(stranger)},
			{"a user who may not create the template's objects", http.StatusForbidden, order.as(restricted)},
			{"a user who may not read the credentials", http.StatusForbidden, existing.bind(newID()).as(restricted)},
		})
		Expect(p.inventory(ctx)).To(Equal(before))
		Expect(p.bindingsOf(ctx, existing)).To(ConsistOf(binding))
	})
}

// expectRefused tries every request, so that one failure names all that went wrong.
func (p *platform) expectRefused(ctx context.Context, requests []refused) {
	GinkgoHelper()
	var wrong []string
	for _, r := range requests {
		a := p.send(ctx, r.call)
		// The API asks for no description with these two.
		selfEvident := r.status == http.StatusConflict || r.status == http.StatusGone
		if err := a.check(r.status); err != nil {
			wrong = append(wrong, fmt.Sprintf("For %s, %v", r.what, err))
		} else if a.Description == "" && !selfEvident {
			wrong = append(wrong, fmt.Sprintf("For %s, %s answered %d without a description", r.what, a.to, a.status))
		}
	}
	if len(wrong) > 0 {
		Fail(strings.Join(wrong, "\n"))
	}
}

// outsiderToken is valid in the cluster, and grants nothing.
func (p *platform) outsiderToken(ctx context.Context) string {
	GinkgoHelper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "outsider"}}
	p.Create(ctx, account)
	return p.Token(ctx, account.Namespace, account.Name)
}

package broker

import (
	"context"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

type survivor struct {
	Instance    instance
	Binding     string
	Credentials fingerprints
	Objects     inventory
}

func survivalSpec(p *platform) {
	framework.Survives(p.Framework, "keeps an instance and its binding from the baseline, and binds it again", framework.Survival[survivor]{
		Setup: func(ctx context.Context, s *survivor) {
			p.grantRights(ctx)
			p.connect(ctx)
			s.Instance, s.Binding = p.provide(ctx, p.publish(ctx, ephemeral(p.AgentPod("v1"))), withHost()), newID()
			p.tieToNamespace(ctx, s.Instance)
			bound := p.expect(ctx, http.StatusCreated, s.Instance.bind(s.Binding)).Credentials
			bound.mustEqual(p.jenkinsCredentials(ctx, defaultUser, p.generatedPassword(ctx)))
			s.Credentials, s.Objects = bound.fingerprints(), p.inventory(ctx)
		},
		Verify: func(ctx context.Context, s *survivor) {
			p.connect(ctx)
			p.ordered = []instance{s.Instance}
			Expect(p.inventory(ctx)).To(Equal(s.Objects), "the instance's objects must be the same ones")
			p.expect(ctx, http.StatusOK, s.Instance.provision(withHost()))
			p.awaitJenkinsPod(ctx, "a ready pod", framework.PodReady)

			By("repeating the baseline's bind")
			Expect(p.expect(ctx, http.StatusOK, s.Instance.bind(s.Binding)).Credentials.fingerprints()).To(Equal(s.Credentials))

			By("binding anew")
			binding := newID()
			Expect(p.expect(ctx, http.StatusCreated, s.Instance.bind(binding)).Credentials.fingerprints()).To(Equal(s.Credentials))
			p.expect(ctx, http.StatusOK, s.Instance.unbind(binding))
		},
	}, framework.Conformance)
}

// tieToNamespace lets the cluster-scoped owner go with the namespace after the walk.
func (p *platform) tieToNamespace(ctx context.Context, i instance) {
	GinkgoHelper()
	var namespace corev1.Namespace
	p.read(ctx, p.Namespace, &namespace)
	owner := i.owner()
	owner.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID}}
	Expect(p.Client.Patch(ctx, owner, client.MergeFrom(i.owner()))).To(Succeed())
}

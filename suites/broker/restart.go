package broker

import (
	"context"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/skewwalk/skewwalk/framework"
)

func restartSpec(p *platform) {
	It("finishes a provision that it was killed in the middle of", Serial, framework.Disruptive, framework.Conformance, func(ctx context.Context) {
		By("ordering an instance whose pod is held unready")
		held := p.AgentPod("v1")
		framework.HoldReadiness(&held)
		i := p.newInstance(p.publish(ctx, ephemeral(held)))
		operation := p.expect(ctx, http.StatusAccepted, i.provision(withHost())).Operation
		pod := p.awaitJenkinsPod(ctx, "a pod on a node", func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
		password, before := p.generatedPassword(ctx), p.inventory(ctx)
		Expect(p.expect(ctx, http.StatusOK, i.poll(operation)).State).To(Equal(inProgress), "the state while the pod is unready")

		By("killing the broker")
		p.reach(p.KillAddon(ctx, addonName))
		resumed := p.expect(ctx, http.StatusOK, i.poll(operation))
		Expect(resumed.State).To(Equal(inProgress), "the provision's state after the kill, described as %q", resumed.Description)
		p.expect(ctx, http.StatusUnprocessableEntity, i.bind(newID()))

		By("letting the pod become ready")
		Expect(p.ReleaseReadiness(ctx, pod)).To(Succeed())
		p.awaitProvisioned(ctx, i, operation)
		p.expect(ctx, http.StatusCreated, i.bind(newID())).Credentials.mustEqual(p.jenkinsCredentials(ctx, defaultUser, password))
		after := p.inventory(ctx)
		Expect(after.names()).To(ConsistOf(jenkinsObjects(i)))
		for name, uid := range before {
			Expect(after).To(HaveKeyWithValue(name, uid), "nothing may be made a second time")
		}
	})
}

package daemonset

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
)

func placementSpecs(f *framework.Framework) {
	d := daemon{f, "agent"}

	It("runs one ready pod on each eligible node", framework.DependsOn(skew.Scheduler, skew.Kubelet), func(ctx SpecContext) {
		d.create(ctx)
		d.awaitPods(ctx, "v1", eligibleNodes(ctx, f))
	})

	// Disruptive because it labels nodes, which verify must not do unasked.
	It("follows its node selector as labels change", framework.Disruptive, func(ctx SpecContext) {
		nodes := eligibleNodes(ctx, f)
		first, last := nodes[0], nodes[len(nodes)-1]

		By("selecting a label that no node has")
		d.create(ctx, func(spec *appsv1.DaemonSetSpec) {
			spec.Template.Spec.NodeSelector = map[string]string{ownKey(f): "yes"}
		})
		d.awaitPods(ctx, "v1", nil)

		By("labelling " + first)
		labelNode(ctx, f, first, "yes")
		d.awaitPods(ctx, "v1", []string{first})

		By("taking the label away")
		labelNode(ctx, f, first, "")
		var remaining []string
		if last != first {
			labelNode(ctx, f, last, "yes")
			remaining = []string{last}
		}
		d.awaitPods(ctx, "v1", remaining)
	})

	It("keeps off a tainted node until it tolerates the taint", framework.DependsOn(skew.Scheduler), Serial, framework.Disruptive, func(ctx SpecContext) {
		node := eligibleNodes(ctx, f)[0]
		marker := daemon{f, "marker"}
		onNode := func(spec *appsv1.DaemonSetSpec) {
			spec.Template.Spec.NodeSelector = map[string]string{ownKey(f): "yes"}
		}
		tolerant := func(spec *appsv1.DaemonSetSpec) {
			spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: ownKey(f), Operator: corev1.TolerationOpExists}}
		}

		By("tainting and then labelling " + node + ", so that whoever sees the label has seen the taint")
		taintNode(ctx, f, node)
		labelNode(ctx, f, node, "yes")

		By("running a DaemonSet there that tolerates the taint")
		marker.create(ctx, onNode, tolerant)
		marker.awaitPods(ctx, "v1", []string{node})

		By("expecting no pod from one that does not")
		d.create(ctx, onNode)
		d.awaitObserved(ctx)
		Expect(d.pods(ctx)).To(WithTransform(identities, BeEmpty()), "it has a pod for %s, whose taint it does not tolerate", node)
		d.awaitPods(ctx, "v1", nil)

		By("adding the toleration")
		d.change(ctx, tolerant)
		d.awaitPods(ctx, "v1", []string{node})
	})

	It("answers on each node with the release that it was given", framework.DependsOn(skew.Kubelet, skew.Proxy), framework.Needs(framework.Kubelets), func(ctx SpecContext) {
		nodes := eligibleNodes(ctx, f)
		d.create(ctx)
		expectAnswers(ctx, f, d.awaitPods(ctx, "v1", nodes), "v1")

		By("rolling out v2")
		d.change(ctx, d.toRelease("v2"))
		expectAnswers(ctx, f, d.awaitPods(ctx, "v2", nodes), "v2")
	})
}

func expectAnswers(ctx context.Context, f *framework.Framework, pods []corev1.Pod, release string) {
	GinkgoHelper()
	for _, pod := range pods {
		// The pod has no readiness probe, so it can be ready a moment before it listens.
		f.Await(ctx, fmt.Sprintf("%s to answer with %s", framework.DescribePod(&pod), release), func(ctx context.Context) error {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent/", nil)
			if err != nil {
				return err
			}
			response, err := f.PodClient(&pod, 8080).Do(request)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			body, err := io.ReadAll(response.Body)
			if answer := strings.TrimSpace(string(body)); err == nil && answer != release {
				return framework.Final(fmt.Errorf("it answers %q", answer))
			}
			return err
		})
	}
}

package daemonset

import (
	"context"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

// toleratedByDaemons are the taints that the controller makes every daemon pod
// tolerate, so that one runs on a node that is cordoned or short of resources.
var toleratedByDaemons = []string{
	corev1.TaintNodeUnschedulable, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure,
}

// eligibleNodes returns, sorted, the nodes that take a daemon pod which has no
// tolerations of its own.
func eligibleNodes(ctx context.Context, f *framework.Framework) []string {
	GinkgoHelper()
	var nodes corev1.NodeList
	Expect(f.Client.List(ctx, &nodes)).To(Succeed())
	var names, repelling []string
	for _, node := range nodes.Items {
		if n := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return t.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(toleratedByDaemons, t.Key)
		}); n >= 0 {
			repelling = append(repelling, node.Name+" has "+node.Spec.Taints[n].ToString())
		} else {
			names = append(names, node.Name)
		}
	}
	Expect(names).NotTo(BeEmpty(), "no node takes a pod: %s", strings.Join(repelling, "; "))
	slices.Sort(names)
	return names
}

// ownKey is a label or taint key that no other spec uses.
func ownKey(f *framework.Framework) string { return "skewwalk.local/" + f.Namespace }

// labelNode sets the spec's own label on a node, or removes it if value is empty.
func labelNode(ctx context.Context, f *framework.Framework, name, value string) {
	GinkgoHelper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	removal := mergePatch(`{"metadata":{"labels":{%q:null}}}`, ownKey(f))
	if value == "" {
		Expect(f.Client.Patch(ctx, node, removal)).To(Succeed())
		return
	}
	DeferCleanup(func(ctx SpecContext) error { return f.Client.Patch(ctx, node, removal) })
	Expect(f.Client.Patch(ctx, node, mergePatch(`{"metadata":{"labels":{%q:%q}}}`, ownKey(f), value))).To(Succeed())
}

// taintNode gives a node the spec's own NoSchedule taint until the spec ends.
func taintNode(ctx context.Context, f *framework.Framework, name string) {
	GinkgoHelper()
	taint := corev1.Taint{Key: ownKey(f), Effect: corev1.TaintEffectNoSchedule}
	setTaints := func(ctx context.Context, own ...corev1.Taint) error {
		// Taints are one list, so the write must be based on the node's latest.
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			var node corev1.Node
			if err := f.Client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
				return err
			}
			patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
			node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taint.Key }), own...)
			return f.Client.Patch(ctx, &node, patch)
		})
	}
	DeferCleanup(func(ctx SpecContext) error { return setTaints(ctx) })
	Expect(setTaints(ctx, taint)).To(Succeed())
}

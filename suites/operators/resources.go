package operators

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

// resource remembers a custom resource of the sample operator.
type resource struct {
	API  olm.API
	Key  client.ObjectKey
	UID  types.UID
	Text string
}

func createResource(ctx context.Context, f *framework.Framework, api olm.API, namespace string) *resource {
	GinkgoHelper()
	r := &resource{API: api, Key: client.ObjectKey{Namespace: namespace, Name: "sample"}, Text: rand.String(8)}
	object := r.object()
	Expect(unstructured.SetNestedField(object.Object, r.Text, "spec", "text")).To(Succeed())
	f.Create(ctx, object)
	r.UID = object.GetUID()
	return r
}

func (r *resource) object() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(r.API.GVK())
	object.SetNamespace(r.Key.Namespace)
	object.SetName(r.Key.Name)
	return object
}

// field returns a field as text. One that is absent or malformed equals nothing that a spec expects.
func field(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return fmt.Sprint(value)
}

func (r *resource) expectKept(ctx context.Context, f *framework.Framework) {
	GinkgoHelper()
	object := r.object()
	Expect(f.Client.Get(ctx, r.Key, object)).To(Succeed(), "%s %s should have been kept", r.API, r.Key)
	Expect(object.GetUID()).To(Equal(r.UID), "%s %s was replaced", r.API, r.Key)
	Expect(field(object, "spec", "text")).To(Equal(r.Text), "%s %s was changed", r.API, r.Key)
}

// expectReconciled changes the resource and waits for that release of the
// operator to notice. On simulated nodes no operator runs, and it does nothing.
func (r *resource) expectReconciled(ctx context.Context, f *framework.Framework, operator olm.Operator) {
	GinkgoHelper()
	if !f.Has(framework.Kubelets) {
		return
	}
	By("changing a custom resource, for the operator's pod to reconcile")
	text, changed := rand.String(8), r.object()
	Expect(f.Client.Patch(ctx, changed, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"text":%q}}`, text)))).To(Succeed())
	r.Text = text
	f.Await(ctx, fmt.Sprintf("release %s of the operator to reconcile %s %s", operator.Release(), r.API, r.Key), func(ctx context.Context) error {
		object := r.object()
		if err := f.Client.Get(ctx, r.Key, object); err != nil {
			return err
		}
		seen, release := field(object, "status", "observedGeneration"), field(object, "status", "release")
		if seen != field(changed, "metadata", "generation") || release != operator.Release() {
			return fmt.Errorf("it is at generation %d, and release %s has seen generation %s", object.GetGeneration(), release, seen)
		}
		return nil
	})
}

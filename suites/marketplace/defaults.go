package marketplace

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

func defaultSpecs(f *framework.Framework) {
	It("creates its default sources, and restores one that is deleted or edited", func(ctx SpecContext) {
		h := useHub(ctx, f)
		defaults := h.expect(ctx, h.allBut(), h.free...)

		By("deleting a default source")
		deleted := defaults[h.free[0]]
		Expect(f.Client.Delete(ctx, deleted)).To(Succeed())
		awaitRestored(ctx, f, deleted, deleted.UID)

		By("editing another")
		edited := defaults[h.free[1]]
		edit := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"displayName":"Edited by a skewwalk spec"}}`))
		Expect(f.Client.Patch(ctx, edited.DeepCopy(), edit)).To(Succeed())
		awaitRestored(ctx, f, edited, "")
	})

	It("disables default sources one by one or all at once", func(ctx SpecContext) {
		h := useHub(ctx, f)
		first, others := h.free[0], h.free[1:]
		before := h.expect(ctx, h.allBut(), h.free...)

		By("disabling one")
		after := h.expect(ctx, h.allBut(first), others...)
		for _, name := range others {
			Expect(after[name].UID).To(Equal(before[name].UID), "the default source %s was replaced", name)
		}

		By("disabling all")
		h.expect(ctx, noneBut())

		By("enabling one as an exception")
		h.expect(ctx, noneBut(first), first)
	})
}

// awaitRestored waits for a source with the original's name and spec, other than the one that was deleted.
func awaitRestored(ctx context.Context, f *framework.Framework, original *v1alpha1.CatalogSource, deleted types.UID) {
	GinkgoHelper()
	f.Await(ctx, fmt.Sprintf("the default source %s to be restored", original.Name), func(ctx context.Context) error {
		var live v1alpha1.CatalogSource
		if err := f.Client.Get(ctx, client.ObjectKeyFromObject(original), &live); err != nil {
			return err
		}
		if live.UID == deleted {
			return errors.New("it is still being deleted")
		}
		if diff := cmp.Diff(original.Spec, live.Spec); diff != "" {
			return fmt.Errorf("its spec differs (-default +now):\n%s", diff)
		}
		return nil
	})
}

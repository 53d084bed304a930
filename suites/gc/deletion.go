package gc

import (
	"context"
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

const holdFinalizer = "skewwalk.local/hold"

func deletionSpecs(c collector) {
	It("removes a dependent after its owner is deleted in the background", framework.Conformance, func(ctx context.Context) {
		family := c.newFamily(ctx, holdFinalizer)

		By("deleting the owner, which does not wait for its dependent")
		c.delete(ctx, family.Owner, metav1.DeletePropagationBackground)
		c.AwaitGone(ctx, family.Owner)

		By("letting the dependent go")
		Expect(c.dropFinalizers(ctx, family.Dependent)).To(Succeed())
		c.Await(ctx, "the collector to delete the dependent of a deleted owner", func(ctx context.Context) error {
			err := c.Client.Get(ctx, client.ObjectKeyFromObject(family.Dependent), &corev1.ConfigMap{})
			if err == nil {
				return errors.New("it still exists")
			}
			return client.IgnoreNotFound(err)
		})
	})

	It("keeps an owner that is deleted in the foreground until its dependent is gone", framework.Conformance, func(ctx context.Context) {
		family := c.newFamily(ctx, holdFinalizer)

		By("deleting the owner while a finalizer holds its dependent")
		c.delete(ctx, family.Owner, metav1.DeletePropagationForeground)
		c.Await(ctx, "the collector to delete the dependent", func(ctx context.Context) error {
			var live corev1.ConfigMap
			if err := c.Client.Get(ctx, client.ObjectKeyFromObject(family.Dependent), &live); err != nil || live.DeletionTimestamp != nil {
				return framework.Final(err)
			}
			return errors.New("it has no deletion timestamp")
		})
		c.awaitTurn(ctx)
		var owner rbacv1.ClusterRole
		Expect(c.Client.Get(ctx, client.ObjectKeyFromObject(family.Owner), &owner)).To(Succeed(), "the owner must wait for its dependent")
		Expect(owner.Finalizers).To(ContainElement(metav1.FinalizerDeleteDependents))

		By("letting the dependent go")
		Expect(c.dropFinalizers(ctx, family.Dependent)).To(Succeed())
		c.AwaitGone(ctx, family.Dependent, family.Owner)
	})

	It("keeps a dependent that its owner orphans", framework.Conformance, func(ctx context.Context) {
		family := c.newFamily(ctx)

		c.delete(ctx, family.Owner, metav1.DeletePropagationOrphan)
		c.AwaitGone(ctx, family.Owner)
		c.awaitTurn(ctx)

		orphan, err := c.alive(ctx, family.Dependent)
		Expect(err).NotTo(HaveOccurred(), "the orphan must stay")
		Expect(orphan.OwnerReferences).To(BeEmpty(), "the orphan must lose its owner")
	})
}

package operators

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

func subscriptionSpecs(f *framework.Framework) {
	It("installs the head of a channel for a Subscription with automatic approval", framework.Conformance, func(ctx SpecContext) {
		older, head := olm.Operator{API: widgets, Idle: true}, olm.Operator{API: widgets, Idle: true, New: true}
		subscription := olm.NewSubscription(publish(ctx, f, older, head), v1alpha1.ApprovalAutomatic)
		f.Create(ctx, subscription)
		olm.AwaitAtLatest(ctx, f, subscription, head)

		// An OLM that begins with the oldest release also ends at the head.
		var plans v1alpha1.InstallPlanList
		Expect(f.Client.List(ctx, &plans, client.InNamespace(f.Namespace))).To(Succeed())
		for _, plan := range plans.Items {
			Expect(plan.Spec.ClusterServiceVersionNames).NotTo(ContainElement(older.CSVName()), "an older release was installed before the head")
		}
	})

	It("waits for manual approval to install and to upgrade, and keeps the custom resources", framework.Conformance, func(ctx SpecContext) {
		older, head := olm.Operator{API: widgets}, olm.Operator{API: widgets, New: true}
		subscription := olm.NewSubscription(publish(ctx, f, older, head), v1alpha1.ApprovalManual)
		subscription.Spec.StartingCSV = older.CSVName()
		f.Create(ctx, subscription)

		By("approving the first release")
		approve(ctx, f, subscription, older)
		replaced, _ := olm.AwaitSucceeded(ctx, f, client.ObjectKey{Namespace: f.Namespace, Name: older.CSVName()})
		widget := createResource(ctx, f, widgets, f.Namespace)
		widget.expectReconciled(ctx, f, older)

		By("approving the release that replaces it")
		approve(ctx, f, subscription, head)
		olm.AwaitAtLatest(ctx, f, subscription, head)
		f.AwaitGone(ctx, replaced)
		widget.expectKept(ctx, f)
		widget.expectReconciled(ctx, f, head)
	})
}

// publish prepares the spec's namespace for a Subscription to the releases.
func publish(ctx context.Context, f *framework.Framework, releases ...olm.Operator) *v1alpha1.CatalogSource {
	GinkgoHelper()
	olm.RequireCatalogOperator(ctx, f)
	// A CRD that an InstallPlan created would not be removed after the walk.
	f.EnsureCRD(ctx, releases[0].API.CRD())
	catalog := olm.NewCatalog(f, f.Namespace, releases...)
	f.Create(ctx, olm.NewGroup(f.Namespace, f.Namespace), catalog)
	source := olm.NewSource("samples", catalog)
	f.Create(ctx, source)
	return source
}

// approve waits until OLM asks for approval, checks that it has not gone ahead, and gives it.
func approve(ctx context.Context, f *framework.Framework, subscription *v1alpha1.Subscription, operator olm.Operator) {
	GinkgoHelper()
	plan := olm.AwaitPlan(ctx, f, subscription, operator, v1alpha1.InstallPlanPhaseRequiresApproval)
	csv := &v1alpha1.ClusterServiceVersion{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: operator.CSVName()}}
	err := f.Client.Get(ctx, client.ObjectKeyFromObject(csv), csv)
	Expect(err).To(Satisfy(apierrors.IsNotFound), "%s should not exist before its InstallPlan is approved", csv.Name)
	Expect(f.Client.Patch(ctx, plan, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"approved":true}}`)))).To(Succeed())
}

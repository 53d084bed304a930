package operators

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

func namespacedSpecs(f *framework.Framework) {
	operator := olm.Operator{API: widgets}

	It("installs an operator for its own namespace", framework.DependsOn(skew.ControllerManager, skew.Scheduler, skew.Kubelet), framework.Conformance, func(ctx SpecContext) {
		installed := install(ctx, f, operator, f.Namespace, f.Namespace)
		expectWatching(ctx, f, installed, widgets, f.Namespace)
		createResource(ctx, f, widgets, f.Namespace).expectReconciled(ctx, f, operator)
	})

	It("installs an operator for a single other namespace", framework.Conformance, func(ctx SpecContext) {
		target := f.NewNamespace(ctx)
		installed := install(ctx, f, operator, f.Namespace, target)
		expectWatching(ctx, f, installed, widgets, target)
		createResource(ctx, f, widgets, target).expectReconciled(ctx, f, operator)
	})

	It("installs the same operator in two disjoint namespaces side by side", framework.Conformance, func(ctx SpecContext) {
		idle, other := olm.Operator{API: widgets, Idle: true}, f.NewNamespace(ctx)
		first := install(ctx, f, idle, f.Namespace, f.Namespace)
		before := observe(ctx, f, first)

		By("installing it again in the second namespace")
		second := install(ctx, f, idle, other, other)
		olm.AwaitSucceeded(ctx, f, second.CSV)
		Expect(second.claims(ctx, f)).To(Equal(claimFor(widgets)))
		expectUndisturbed(ctx, f, first, widgets, before)
	})

	It("says why it refuses an operator with no group, an unsupported mode or two groups", framework.Conformance, func(ctx SpecContext) {
		By("creating an operator in a namespace without an OperatorGroup")
		picky := olm.Operator{API: widgets, Idle: true, Unsupported: v1alpha1.InstallModeTypeOwnNamespace}
		csv := client.ObjectKeyFromObject(createCSV(ctx, f, f.Namespace, picky))
		olm.AwaitRefused(ctx, f, csv, v1alpha1.CSVReasonNoOperatorGroup)

		By("adding a group whose mode the operator does not support")
		f.Create(ctx, olm.NewGroup(f.Namespace, f.Namespace))
		olm.AwaitRefused(ctx, f, csv, v1alpha1.CSVReasonUnsupportedOperatorGroup)

		By("adding a second group")
		f.Create(ctx, olm.NewGroup(f.Namespace, f.Namespace))
		olm.AwaitRefused(ctx, f, csv, v1alpha1.CSVReasonTooManyOperatorGroups)
	})
}

func clusterWideSpecs(f *framework.Framework) {
	It("installs an operator for all namespaces", framework.Conformance, func(ctx SpecContext) {
		operator := olm.Operator{API: gadgets}
		installed := installBriefly(ctx, f, operator, f.Namespace)
		expectWatching(ctx, f, installed, gadgets, metav1.NamespaceAll)
		if f.Has(framework.Kubelets) {
			createResource(ctx, f, gadgets, f.NewNamespace(ctx)).expectReconciled(ctx, f, operator)
		}
	})

	// Red Hat bug 1701468 was closed as intended behaviour: the conflict is the right result.
	operator := olm.Operator{API: gadgets, Idle: true}
	forOne := func(ctx SpecContext, namespace string) installation {
		return installBriefly(ctx, f, operator, namespace, namespace)
	}
	forAll := func(ctx SpecContext, namespace string) installation {
		return installBriefly(ctx, f, operator, namespace)
	}
	refusesNewcomer := func(ctx SpecContext, first, second func(SpecContext, string) installation) {
		incumbent := first(ctx, f.Namespace)
		before := observe(ctx, f, incumbent)

		By("installing a second provider of the API, whose namespaces overlap")
		newcomer := second(ctx, f.NewNamespace(ctx))
		olm.AwaitRefused(ctx, f, newcomer.CSV, v1alpha1.CSVReasonInterOperatorGroupOwnerConflict)
		expectUndisturbed(ctx, f, incumbent, gadgets, before)
		expectRefused(ctx, f, newcomer)

		By("removing the incumbent")
		olm.Remove(ctx, f, &v1alpha1.ClusterServiceVersion{ObjectMeta: named(incumbent.CSV)})
		olm.AwaitSucceeded(ctx, f, newcomer.CSV)
	}

	It("refuses a cluster-wide operator while a single-namespace one provides its API", framework.Conformance, framework.Regression,
		func(ctx SpecContext) { refusesNewcomer(ctx, forOne, forAll) })

	It("refuses a single-namespace operator while a cluster-wide one provides its API", framework.Conformance, framework.Regression,
		func(ctx SpecContext) { refusesNewcomer(ctx, forAll, forOne) })
}

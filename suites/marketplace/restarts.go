package marketplace

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

// restartSpecs guard against Red Hat bug 1908431: a starting marketplace
// operator deleted whatever had the name of a disabled default.
func restartSpecs(f *framework.Framework) {
	var sources customSources

	BeforeAll(func(ctx SpecContext) { sources = borrowSources(ctx, f) })

	It("keeps custom sources when it is killed", framework.Regression, func(ctx SpecContext) {
		f.KillAddon(ctx, addon)
		sources.expectKept(ctx, f)
	})

	It("keeps custom sources when it is stopped gracefully", framework.Regression, func(ctx SpecContext) {
		f.RestartAddon(ctx, addon)
		sources.expectKept(ctx, f)
	})

	It("leaves a custom source that a Subscription can still install from", framework.Regression, framework.NeedsAddon(olm.Addon), func(ctx SpecContext) {
		olm.RequireCatalogOperator(ctx, f)
		source := sources[0].get(ctx, f)
		// The survival spec's source has been through the same restarts, and through every step and drain too.
		var lasting v1alpha1.CatalogSourceList
		Expect(f.Client.List(ctx, &lasting, client.InNamespace(source.Namespace), client.HasLabels{lastingLabel})).To(Succeed())
		if len(lasting.Items) > 0 {
			source = &lasting.Items[0]
		}
		expectInstallsFrom(ctx, f, source)
	})
}

// drainSpec stands apart because it alone disturbs the other suites.
func drainSpec(f *framework.Framework) {
	It("keeps custom sources when its node is drained", framework.DependsOn(skew.Kubelet), framework.Regression, framework.Slow, framework.Needs(framework.Restarts), func(ctx SpecContext) {
		old := f.Addon(ctx, addon)
		if old.Node == "" {
			Skip("needs the marketplace operator to run in a pod, and here it is a process on the host")
		}
		sources := borrowSources(ctx, f)
		f.Drain(ctx, old.Node)
		// A drain passes over the pods of a DaemonSet, and static ones.
		Expect(f.Addon(ctx, addon).Instance).NotTo(Equal(old.Instance), "the drain left the operator's pod alone, so this run proves nothing")
		sources.expectKept(ctx, f)
	})
}

func borrowSources(ctx context.Context, f *framework.Framework) customSources {
	GinkgoHelper()
	sources := createCustomSources(ctx, useHub(ctx, f), nil)
	sources.followRegistries(ctx, f)
	return sources
}

func expectInstallsFrom(ctx context.Context, f *framework.Framework, source *v1alpha1.CatalogSource) {
	GinkgoHelper()
	namespace := source.Namespace
	var groups operatorsv1.OperatorGroupList
	Expect(f.Client.List(ctx, &groups, client.InNamespace(namespace))).To(Succeed())
	if len(groups.Items) == 0 { // A second group would fail the namespace's own operators.
		f.Create(ctx, olm.NewGroup(namespace, namespace))
	}

	By("subscribing to an operator of the CatalogSource " + source.Name)
	subscription := olm.NewSubscription(source, v1alpha1.ApprovalAutomatic)
	f.Create(ctx, subscription)
	// The namespace stays, and the next stage must not find this one's work in it.
	DeferCleanup(func(ctx SpecContext) {
		olm.Remove(ctx, f, subscription,
			&v1alpha1.ClusterServiceVersion{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: offered.CSVName()}},
			&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: olm.Name}})
	})
	olm.AwaitAtLatest(ctx, f, subscription, offered)
}

package olm

import (
	"context"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework"
)

const channel = "stable"

// RequireCatalogOperator skips the spec where nothing serves Subscriptions.
func RequireCatalogOperator(ctx context.Context, f *framework.Framework) {
	ginkgo.GinkgoHelper()
	if slices.Contains(f.Addon(ctx, Addon).Absent, "catalog-operator") {
		ginkgo.Skip("needs OLM's catalog operator, which is not running in this cluster: add --addon olm-catalog=exec:COMMAND")
	}
}

// NewCatalog returns a ConfigMap in operator-registry's format. Its one channel
// offers the releases, of which the last is the newest.
func NewCatalog(f *framework.Framework, namespace string, releases ...Operator) *corev1.ConfigMap {
	ginkgo.GinkgoHelper()
	head := releases[len(releases)-1]
	var csvs []*v1alpha1.ClusterServiceVersion
	for _, release := range releases {
		csvs = append(csvs, release.CSV(f))
	}
	crds := []*apiextensionsv1.CustomResourceDefinition{}
	if head.API != "" {
		crds = append(crds, head.API.CRD())
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "skewwalk-catalog-", Namespace: namespace},
		Data: map[string]string{
			"customResourceDefinitions": toYAML(crds),
			"clusterServiceVersions":    toYAML(csvs),
			"packages": fmt.Sprintf("- packageName: %s\n  defaultChannel: %s\n  channels:\n  - name: %[2]s\n    currentCSV: %s\n",
				Name, channel, head.CSVName()),
		},
	}
}

func toYAML[T client.Object](objects []T) string {
	ginkgo.GinkgoHelper()
	text, err := yaml.Marshal(objects)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return string(text)
}

// NewSource returns a CatalogSource that serves a catalog which has been created.
func NewSource(name string, catalog *corev1.ConfigMap) *v1alpha1.CatalogSource {
	return &v1alpha1.CatalogSource{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: catalog.Namespace},
		Spec: v1alpha1.CatalogSourceSpec{
			SourceType: v1alpha1.SourceTypeConfigmap, ConfigMap: catalog.Name, DisplayName: "A custom catalog", Publisher: "a skewwalk spec",
		},
	}
}

// NewSubscription returns a Subscription to the sample operator. It sits beside
// its source, because OLMs differ in whose sources all namespaces may use.
func NewSubscription(source *v1alpha1.CatalogSource, approval v1alpha1.Approval) *v1alpha1.Subscription {
	return &v1alpha1.Subscription{
		ObjectMeta: metav1.ObjectMeta{Name: Name, Namespace: source.Namespace},
		Spec: &v1alpha1.SubscriptionSpec{
			CatalogSource: source.Name, CatalogSourceNamespace: source.Namespace,
			Package: Name, Channel: channel, InstallPlanApproval: approval,
		},
	}
}

// AwaitPlan waits until the Subscription's InstallPlan is for the operator and in the phase.
func AwaitPlan(ctx context.Context, f *framework.Framework, subscription *v1alpha1.Subscription, operator Operator, phase v1alpha1.InstallPlanPhase) *v1alpha1.InstallPlan {
	ginkgo.GinkgoHelper()
	var plan *v1alpha1.InstallPlan
	f.Await(ctx, fmt.Sprintf("an InstallPlan for %s in the phase %s", operator.CSVName(), phase), func(ctx context.Context) error {
		var live v1alpha1.Subscription
		if err := f.Client.Get(ctx, client.ObjectKeyFromObject(subscription), &live); err != nil {
			return err
		}
		ref := live.Status.InstallPlanRef
		if ref == nil {
			return fmt.Errorf("the Subscription has none, and the conditions %+v", live.Status.Conditions)
		}
		plan = &v1alpha1.InstallPlan{}
		if err := f.Client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, plan); err != nil {
			return err
		}
		planned := slices.Contains(plan.Spec.ClusterServiceVersionNames, operator.CSVName())
		if planned && plan.Status.Phase == phase {
			return nil
		}
		err := fmt.Errorf("the plan for %v is in the phase %q %s", plan.Spec.ClusterServiceVersionNames, plan.Status.Phase, plan.Status.Message)
		if plan.Status.Phase == v1alpha1.InstallPlanPhaseFailed || planned && plan.Status.Phase == v1alpha1.InstallPlanPhaseComplete {
			return framework.Final(err)
		}
		return err
	})
	return plan
}

// AwaitAtLatest waits until the Subscription has installed the operator and knows of nothing newer.
func AwaitAtLatest(ctx context.Context, f *framework.Framework, subscription *v1alpha1.Subscription, operator Operator) {
	ginkgo.GinkgoHelper()
	AwaitPlan(ctx, f, subscription, operator, v1alpha1.InstallPlanPhaseComplete)
	AwaitSucceeded(ctx, f, client.ObjectKey{Namespace: subscription.Namespace, Name: operator.CSVName()})
	f.Await(ctx, "the Subscription to be at its latest release, "+operator.CSVName(), func(ctx context.Context) error {
		var live v1alpha1.Subscription
		if err := f.Client.Get(ctx, client.ObjectKeyFromObject(subscription), &live); err != nil {
			return err
		}
		if live.Status.InstalledCSV != operator.CSVName() || live.Status.State != v1alpha1.SubscriptionStateAtLatest {
			return fmt.Errorf("it is %q with %q installed", live.Status.State, live.Status.InstalledCSV)
		}
		return nil
	})
}

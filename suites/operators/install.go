package operators

import (
	"context"
	"errors"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

// createCSV puts an operator into a namespace without a catalog. Like an
// InstallPlan, it also creates the CRD, the account and its rights there.
func createCSV(ctx context.Context, f *framework.Framework, namespace string, operator olm.Operator) *v1alpha1.ClusterServiceVersion {
	GinkgoHelper()
	f.EnsureCRD(ctx, operator.API.CRD())
	csv := operator.CSV(f)
	csv.Namespace = namespace
	if operator.Idle {
		f.Create(ctx, csv)
		return csv
	}
	f.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: olm.Name, Namespace: namespace}}, csv)
	// Upstream extends a role to the target namespaces, under the same name, only
	// if both its labels and its owner say that it is the operator's.
	owned := metav1.ObjectMeta{
		Name: namespace + "-" + olm.Name, Namespace: namespace,
		Labels: map[string]string{
			"olm.managed": "true", "olm.owner": csv.Name, "olm.owner.namespace": namespace, "olm.owner.kind": v1alpha1.ClusterServiceVersionKind,
		},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.ClusterServiceVersionAPIVersion, Kind: v1alpha1.ClusterServiceVersionKind, Name: csv.Name, UID: csv.UID,
		}},
	}
	f.Create(ctx, &rbacv1.Role{ObjectMeta: *owned.DeepCopy(), Rules: operator.Rules()}, &rbacv1.RoleBinding{
		ObjectMeta: owned, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: owned.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: olm.Name}},
	})
	return csv
}

// installation is an operator with the OperatorGroup of its namespace.
type installation struct {
	CSV, Group client.ObjectKey
}

// install creates a group for the targets, or for all namespaces, and the operator in it.
func install(ctx context.Context, f *framework.Framework, operator olm.Operator, namespace string, targets ...string) installation {
	GinkgoHelper()
	group := olm.NewGroup(namespace, targets...)
	f.Create(ctx, group)
	return installation{CSV: client.ObjectKeyFromObject(createCSV(ctx, f, namespace, operator)), Group: client.ObjectKeyFromObject(group)}
}

// installBriefly is install for an API that the next spec needs. The usual
// clean-up does not wait, and the operator would hold the API meanwhile.
func installBriefly(ctx context.Context, f *framework.Framework, operator olm.Operator, namespace string, targets ...string) installation {
	GinkgoHelper()
	installed := install(ctx, f, operator, namespace, targets...)
	DeferCleanup(func(ctx SpecContext) {
		olm.Remove(ctx, f, &v1alpha1.ClusterServiceVersion{ObjectMeta: named(installed.CSV)}, &operatorsv1.OperatorGroup{ObjectMeta: named(installed.Group)})
	})
	return installed
}

func named(key client.ObjectKey) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
}

// claims returns the APIs that OLM has recorded as provided by the installation's group.
func (i installation) claims(ctx context.Context, f *framework.Framework) string {
	GinkgoHelper()
	var group operatorsv1.OperatorGroup
	Expect(f.Client.Get(ctx, i.Group, &group)).To(Succeed())
	return group.Annotations[operatorsv1.OperatorGroupProvidedAPIsAnnotationKey]
}

func claimFor(api olm.API) string {
	return fmt.Sprintf("%s.%s.%s", api, api.GVK().Version, olm.Group)
}

// expectWatching checks that the operator runs, is told to watch the target, and
// may do so. The target "" is all namespaces.
func expectWatching(ctx context.Context, f *framework.Framework, installed installation, api olm.API, target string) {
	GinkgoHelper()
	_, deployment := olm.AwaitSucceeded(ctx, f, installed.CSV)
	Expect(deployment.Spec.Template.Annotations).To(HaveKeyWithValue(operatorsv1.OperatorGroupTargetsAnnotationKey, target),
		"the namespaces that the operator is told to watch")
	f.Await(ctx, fmt.Sprintf("the operator to get the right to watch its target %q", target), func(ctx context.Context) error {
		if !mayWatch(ctx, f, installed, api, target) {
			return errors.New("its ServiceAccount is not allowed to")
		}
		return nil
	})
	if target != metav1.NamespaceAll {
		Expect(mayWatch(ctx, f, installed, api, metav1.NamespaceDefault)).To(BeFalse(), "the operator may watch a namespace that is not its target")
	}
}

func mayWatch(ctx context.Context, f *framework.Framework, installed installation, api olm.API, namespace string) bool {
	GinkgoHelper()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + installed.CSV.Namespace + ":" + olm.Name,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "watch", Group: olm.Group, Resource: api.Plural()},
	}}
	Expect(f.Client.Create(ctx, review)).To(Succeed())
	return review.Status.Allowed
}

// awaitOLMSync waits for OLM's verdict on a new ClusterServiceVersion that
// supports no install mode. It queues behind whatever OLM had left to do.
func awaitOLMSync(ctx context.Context, f *framework.Framework, namespace string) {
	GinkgoHelper()
	canary := olm.Operator{Idle: true}.CSV(f)
	canary.Namespace, canary.Name, canary.Spec.InstallModes = namespace, "canary-"+rand.String(5), nil
	canary.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Name = canary.Name
	f.Create(ctx, canary)
	olm.AwaitRefused(ctx, f, client.ObjectKeyFromObject(canary), v1alpha1.CSVReasonUnsupportedOperatorGroup)
	Expect(f.Client.Delete(ctx, canary)).To(Succeed())
}

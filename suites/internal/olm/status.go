package olm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

// NewGroup returns an OperatorGroup for the targets, or for all namespaces if there are none.
func NewGroup(namespace string, targets ...string) *operatorsv1.OperatorGroup {
	return &operatorsv1.OperatorGroup{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "skewwalk-", Namespace: namespace},
		Spec:       operatorsv1.OperatorGroupSpec{TargetNamespaces: targets},
	}
}

// describe says in one line what a ClusterServiceVersion reports.
func describe(csv *v1alpha1.ClusterServiceVersion) string {
	if csv.Status.Phase == v1alpha1.CSVPhaseNone {
		return "it has no status"
	}
	return fmt.Sprintf("it is %s with the reason %s: %s", csv.Status.Phase, csv.Status.Reason, csv.Status.Message)
}

// AwaitSucceeded waits until a ClusterServiceVersion is Succeeded, and returns
// it with the Deployment that makes that true.
func AwaitSucceeded(ctx context.Context, f *framework.Framework, key client.ObjectKey) (*v1alpha1.ClusterServiceVersion, *appsv1.Deployment) {
	ginkgo.GinkgoHelper()
	var csv *v1alpha1.ClusterServiceVersion
	var deployment *appsv1.Deployment
	f.Await(ctx, fmt.Sprintf("ClusterServiceVersion %s to be Succeeded", key), func(ctx context.Context) error {
		csv, deployment = &v1alpha1.ClusterServiceVersion{}, &appsv1.Deployment{}
		if err := f.Client.Get(ctx, key, csv); err != nil {
			return err
		}
		if csv.Status.Phase != v1alpha1.CSVPhaseSucceeded || csv.Status.Reason != v1alpha1.CSVReasonInstallSuccessful {
			return errors.New(describe(csv))
		}
		if err := f.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: Name}, deployment); err != nil {
			return fmt.Errorf("it says so, but: %w", err)
		}
		if status := deployment.Status; status.ObservedGeneration < deployment.Generation || status.AvailableReplicas != *deployment.Spec.Replicas {
			return fmt.Errorf("it says so, but its Deployment has %d of %d replicas available", status.AvailableReplicas, *deployment.Spec.Replicas)
		}
		return nil
	})
	want := csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Spec.Template.Spec.Containers[0].Image
	gomega.Expect(deployment.Spec.Template.Spec.Containers[0].Image).To(gomega.Equal(want), "the image that %s runs", key)
	gomega.Expect(owners(deployment)).To(gomega.ContainElement(csv.UID), "the owners of the Deployment of %s", key)
	return csv, deployment
}

func owners(object client.Object) []types.UID {
	var uids []types.UID
	for _, owner := range object.GetOwnerReferences() {
		uids = append(uids, owner.UID)
	}
	return uids
}

// AwaitRefused waits until a ClusterServiceVersion has Failed for the reason,
// and checks that it has no Deployment.
func AwaitRefused(ctx context.Context, f *framework.Framework, key client.ObjectKey, reason v1alpha1.ConditionReason) *v1alpha1.ClusterServiceVersion {
	ginkgo.GinkgoHelper()
	var csv *v1alpha1.ClusterServiceVersion
	f.Await(ctx, fmt.Sprintf("ClusterServiceVersion %s to be Failed with the reason %s", key, reason), func(ctx context.Context) error {
		csv = &v1alpha1.ClusterServiceVersion{}
		switch err := f.Client.Get(ctx, key, csv); {
		case err != nil:
			return err
		case csv.Status.Phase == v1alpha1.CSVPhaseFailed && csv.Status.Reason == reason:
			return nil
		case csv.Status.Phase == v1alpha1.CSVPhaseSucceeded:
			return framework.Final(fmt.Errorf("OLM installed it: %s", describe(csv)))
		}
		return errors.New(describe(csv))
	})
	var deployments appsv1.DeploymentList
	gomega.Expect(f.Client.List(ctx, &deployments, client.InNamespace(key.Namespace))).To(gomega.Succeed())
	for _, deployment := range deployments.Items {
		if slices.Contains(owners(&deployment), csv.UID) {
			ginkgo.Fail(fmt.Sprintf("ClusterServiceVersion %s was refused, yet it has the Deployment %s", key, deployment.Name))
		}
	}
	return csv
}

// Remove deletes objects, in order, and waits until they are gone.
func Remove(ctx context.Context, f *framework.Framework, objects ...client.Object) {
	ginkgo.GinkgoHelper()
	for _, object := range objects {
		gomega.Expect(client.IgnoreNotFound(f.Client.Delete(ctx, object))).To(gomega.Succeed())
		f.AwaitGone(ctx, object)
	}
}

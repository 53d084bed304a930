package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	routev1 "github.com/openshift/api/route/v1"
	templatev1 "github.com/openshift/api/template/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

var (
	ownerKind    = templatev1.GroupVersion.WithKind("BrokerTemplateInstance")
	instanceKind = templatev1.GroupVersion.WithKind("TemplateInstance")
	secretKind   = corev1.SchemeGroupVersion.WithKind("Secret")
	// providedKinds are those that the suite's templates hold.
	providedKinds = []schema.GroupVersionKind{
		secretKind, corev1.SchemeGroupVersion.WithKind("ConfigMap"), corev1.SchemeGroupVersion.WithKind("Service"),
		corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), appsv1.SchemeGroupVersion.WithKind("Deployment"),
		routev1.GroupVersion.WithKind("Route"),
	}
)

// inventory has the UID of each object, by "Kind/name".
type inventory map[string]types.UID

func (in inventory) names() []string { return slices.Sorted(maps.Keys(in)) }

// records names the three objects in which the broker keeps an instance.
func (i instance) records() []string {
	return []string{ownerKind.Kind + "/" + i.ID, instanceKind.Kind + "/" + i.ID, secretKind.Kind + "/" + i.ID}
}

// takeInventory finds all that the broker has made for the spec's namespace.
func (p *platform) takeInventory(ctx context.Context) (inventory, error) {
	found := inventory{}
	var owners templatev1.BrokerTemplateInstanceList
	if err := p.Client.List(ctx, &owners); err != nil {
		return nil, err
	}
	for _, owner := range owners.Items {
		if owner.Spec.TemplateInstance.Namespace == p.Namespace {
			found[ownerKind.Kind+"/"+owner.Name] = owner.UID
		}
	}
	kinds := append([]schema.GroupVersionKind{instanceKind}, providedKinds...)
	lists := make([]metav1.PartialObjectMetadataList, len(kinds))
	// Each current list can wait 100 ms for etcd.
	if err := atOnce(len(kinds), func(n int) error {
		lists[n].SetGroupVersionKind(kinds[n].GroupVersion().WithKind(kinds[n].Kind + "List"))
		return p.Client.List(ctx, &lists[n], client.InNamespace(p.Namespace))
	}); err != nil {
		return nil, err
	}
	for n, kind := range kinds {
		for _, object := range lists[n].Items {
			// Clusters put ConfigMaps and Secrets of their own into every namespace.
			ordered := slices.ContainsFunc(p.ordered, func(i instance) bool { return i.ID == object.Name })
			if ordered || kind == instanceKind || object.Name == jenkins || object.Labels[templatev1.TemplateInstanceOwner] != "" {
				found[kind.Kind+"/"+object.Name] = object.UID
			}
		}
	}
	return found, nil
}

func (p *platform) inventory(ctx context.Context) inventory {
	GinkgoHelper()
	found, err := p.takeInventory(ctx)
	Expect(err).NotTo(HaveOccurred())
	return found
}

// awaitNothingLeft waits, because a collector that has not seen a young
// dependent yet lets the owner go first.
func (p *platform) awaitNothingLeft(ctx context.Context) {
	GinkgoHelper()
	p.Await(ctx, "nothing to be left behind", func(ctx context.Context) error {
		left, err := p.takeInventory(ctx)
		if err != nil {
			return framework.Final(err)
		}
		if len(left) > 0 {
			return fmt.Errorf("%d objects remain, such as %s", len(left), left.names()[0])
		}
		pods, err := p.jenkinsPods(ctx)
		if len(pods) > 0 {
			return fmt.Errorf("a pod remains: %s", framework.DescribePod(&pods[0]))
		}
		return framework.Final(err)
	})
	p.ordered = nil
}

func (p *platform) jenkinsPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := p.Client.List(ctx, &pods, client.InNamespace(p.Namespace), client.MatchingLabels(jenkinsLabels()))
	return pods.Items, err
}

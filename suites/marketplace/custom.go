package marketplace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

// offered is the operator in the custom sources' catalog.
var offered = olm.Operator{Idle: true}

// customSource remembers a CatalogSource of the user's own.
type customSource struct {
	Key  client.ObjectKey
	UID  types.UID
	Spec v1alpha1.CatalogSourceSpec
	// Registry is the pod that serves it, where OLM runs one.
	Registry types.UID
}

func (s customSource) get(ctx context.Context, f *framework.Framework) *v1alpha1.CatalogSource {
	GinkgoHelper()
	live := &v1alpha1.CatalogSource{}
	err := f.Client.Get(ctx, s.Key, live)
	if apierrors.IsNotFound(err) || live.DeletionTimestamp != nil {
		Fail(fmt.Sprintf("The custom CatalogSource %s was deleted, although the marketplace operator did not create it", s.Key))
	}
	Expect(err).NotTo(HaveOccurred())
	return live
}

// customSources are one with a default's name, which alone shows Red Hat bug
// 1908431, and one without.
type customSources [2]customSource

// createCustomSources disables all defaults, and takes the name of one for a
// source with the labels.
func createCustomSources(ctx context.Context, h *hub, labels map[string]string) customSources {
	GinkgoHelper()
	h.expect(ctx, noneBut())
	catalog := olm.NewCatalog(h.f, h.namespace, offered)
	h.f.Create(ctx, catalog)
	var created customSources
	for i, name := range []string{h.free[len(h.free)-1], "my-own-" + rand.String(5)} {
		source := olm.NewSource(name, catalog)
		if i == 0 {
			source.Labels = labels
		}
		h.f.Create(ctx, source)
		created[i] = customSource{Key: client.ObjectKeyFromObject(source), UID: source.UID, Spec: source.Spec}
	}
	return created
}

// expectKept proves that the running marketplace operator has synced, and
// then that it has left the sources alone.
func (sources *customSources) expectKept(ctx context.Context, f *framework.Framework) {
	GinkgoHelper()
	awaitReconciled(ctx, f)
	for _, source := range sources {
		live := source.get(ctx, f)
		Expect(live.UID).To(Equal(source.UID), "the custom CatalogSource %s was replaced", source.Key)
		Expect(live.Spec).To(BeComparableTo(source.Spec), "the custom CatalogSource %s was changed", source.Key)
	}
	sources.followRegistries(ctx, f)
}

// followRegistries notes each source's registry pod, and fails if the one noted
// before has gone for any reason but a drain.
func (sources *customSources) followRegistries(ctx context.Context, f *framework.Framework) {
	GinkgoHelper()
	expected := runsRegistryPods(ctx, f)
	for i := range sources {
		source := &sources[i]
		before := source.Registry
		f.Await(ctx, fmt.Sprintf("a registry pod for the CatalogSource %s", source.Key), func(ctx context.Context) error {
			if expected && before == "" {
				if err := source.connected(ctx, f); err != nil {
					return err
				}
			}
			now, err := source.registryPod(ctx, f)
			if err != nil {
				return err
			}
			if now == "" && (expected || before != "") {
				return errors.New("none is ready")
			}
			source.Registry = now
			return nil
		})
		if before != "" && !f.MayHaveEvicted(ctx, before) {
			Expect(source.Registry).To(Equal(before), "the registry pod of the CatalogSource %s was replaced", source.Key)
		}
	}
}

// runsRegistryPods reports whether every source must get a pod. The stand-in reads catalogs without
// one. An OLM that the run was not told of may make them, and those are followed once they are seen.
func runsRegistryPods(ctx context.Context, f *framework.Framework) bool {
	GinkgoHelper()
	if !f.HasAddon(olm.Addon) {
		return false
	}
	running := f.Addon(ctx, olm.Addon)
	return running.Source != "builtin" && !slices.Contains(running.Absent, "catalog-operator")
}

// connected waits for the catalog operator's last word on a new source. Until it has written the status, each sync replaces the pod.
func (s customSource) connected(ctx context.Context, f *framework.Framework) error {
	var live v1alpha1.CatalogSource
	if err := f.Client.Get(ctx, s.Key, &live); err != nil {
		return err
	}
	if state := live.Status.GRPCConnectionState; state == nil || state.LastObservedState != "READY" {
		return fmt.Errorf("the catalog operator has not connected to one: %+v", state)
	}
	return nil
}

// registryPod returns a ready pod that serves the source, if possible the one noted, or "".
func (s customSource) registryPod(ctx context.Context, f *framework.Framework) (found types.UID, _ error) {
	var pods corev1.PodList
	err := f.Client.List(ctx, &pods, client.InNamespace(s.Key.Namespace), client.MatchingLabels{"olm.catalogSource": s.Key.Name})
	for _, pod := range pods.Items {
		// A pod of an earlier source of this name may still be around.
		own := len(pod.OwnerReferences) > 0 && pod.OwnerReferences[0].UID == s.UID
		if own && framework.PodReady(&pod) && pod.DeletionTimestamp == nil && (found == "" || pod.UID == s.Registry) {
			found = pod.UID
		}
	}
	return found, err
}

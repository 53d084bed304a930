package marketplace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	configv1 "github.com/openshift/api/config/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

// managedBy marks the sources that a marketplace operator created, since the fix of Red Hat bug 1908431.
const managedBy = "operatorframework.io/managed-by"

// hub is the cluster's one OperatorHub, as a spec found it.
type hub struct {
	f *framework.Framework
	// namespace holds the sources.
	namespace string
	found     configv1.OperatorHubSpec
	// taken are the defaults' names that custom sources have. They must stay
	// disabled, or the default would overwrite the custom source.
	taken []string
	// free are the other defaults, in order.
	free []string
}

func hubObject() *configv1.OperatorHub {
	return &configv1.OperatorHub{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}
}

// openHub learns the defaults from the program itself, since they differ between releases.
func openHub(ctx context.Context, f *framework.Framework) *hub {
	GinkgoHelper()
	live := awaitReconciled(ctx, f)
	h := &hub{f: f, namespace: f.Addon(ctx, addon).Namespace, found: live.Spec}
	sources, err := h.sources(ctx)
	Expect(err).NotTo(HaveOccurred())
	for _, entry := range live.Status.Sources {
		switch source := sources[entry.Name]; {
		case strings.HasPrefix(entry.Message, "Not present in the default"): // Upstream's answer to an unknown name.
		case entry.Disabled && source != nil && source.Annotations[managedBy] == "":
			h.taken = append(h.taken, entry.Name)
		default:
			h.free = append(h.free, entry.Name)
		}
	}
	slices.Sort(h.free)
	if len(h.free) < 2 {
		Skip(fmt.Sprintf("needs two default sources whose names are not in other use, and there are %v", h.free))
	}
	return h
}

// useHub is openHub for a stage spec, after which the hub is as it was.
func useHub(ctx context.Context, f *framework.Framework) *hub {
	GinkgoHelper()
	h := openHub(ctx, f)
	DeferCleanup(func(ctx SpecContext) { configure(ctx, f, h.found) })
	return h
}

// awaitReconciled empties the hub's status and waits until it is filled again.
// The program does that last, and only if it has read the hub since, so it has
// then been through every default under the present spec.
func awaitReconciled(ctx context.Context, f *framework.Framework) *configv1.OperatorHub {
	GinkgoHelper()
	live := hubObject()
	Expect(f.Client.Status().Patch(ctx, live, client.RawPatch(types.MergePatchType, []byte(`{"status":{"sources":null}}`)))).To(Succeed())
	f.Await(ctx, "the marketplace operator to reconcile the OperatorHub", func(ctx context.Context) error {
		live = hubObject()
		if err := f.Client.Get(ctx, client.ObjectKeyFromObject(live), live); err != nil || len(live.Status.Sources) > 0 {
			return err
		}
		return errors.New("its status lists no sources")
	})
	return live
}

// configure replaces the hub's spec, and returns the hub once that has been acted on.
func configure(ctx context.Context, f *framework.Framework, spec configv1.OperatorHubSpec) *configv1.OperatorHub {
	GinkgoHelper()
	value, err := json.Marshal(spec)
	Expect(err).NotTo(HaveOccurred())
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec","value":%s}]`, value)
	Expect(f.Client.Patch(ctx, hubObject(), client.RawPatch(types.JSONPatchType, patch))).To(Succeed())
	return awaitReconciled(ctx, f)
}

// allBut enables every free default except the named ones.
func (h *hub) allBut(disabled ...string) configv1.OperatorHubSpec {
	var spec configv1.OperatorHubSpec
	for _, name := range slices.Concat(h.taken, disabled) {
		spec.Sources = append(spec.Sources, configv1.HubSource{Name: name, Disabled: true})
	}
	return spec
}

// noneBut disables all defaults at once, except the named ones.
func noneBut(enabled ...string) configv1.OperatorHubSpec {
	spec := configv1.OperatorHubSpec{DisableAllDefaultSources: true}
	for _, name := range enabled {
		spec.Sources = append(spec.Sources, configv1.HubSource{Name: name})
	}
	return spec
}

// expect applies a spec, and checks that of the free defaults exactly the named ones exist.
func (h *hub) expect(ctx context.Context, spec configv1.OperatorHubSpec, enabled ...string) map[string]*v1alpha1.CatalogSource {
	GinkgoHelper()
	// The entries' own status is not judged: upstream says Error for a disabled source that is already gone.
	for _, entry := range configure(ctx, h.f, spec).Status.Sources {
		if slices.Contains(h.free, entry.Name) {
			Expect(entry.Disabled).To(Equal(!slices.Contains(enabled, entry.Name)), "whether the OperatorHub reports %s as disabled", entry.Name)
		}
	}
	var sources map[string]*v1alpha1.CatalogSource
	h.f.Await(ctx, fmt.Sprintf("the default sources to be %v", enabled), func(ctx context.Context) (err error) {
		if sources, err = h.sources(ctx); err != nil {
			return err
		}
		present := slices.DeleteFunc(slices.Clone(h.free), func(name string) bool { return sources[name] == nil })
		if !slices.Equal(present, enabled) {
			return fmt.Errorf("they are %v", present)
		}
		return nil
	})
	return sources
}

// sources returns the namespace's CatalogSources by name.
func (h *hub) sources(ctx context.Context) (map[string]*v1alpha1.CatalogSource, error) {
	var list v1alpha1.CatalogSourceList
	if err := h.f.Client.List(ctx, &list, client.InNamespace(h.namespace)); err != nil {
		return nil, err
	}
	sources := map[string]*v1alpha1.CatalogSource{}
	for i := range list.Items {
		sources[list.Items[i].Name] = &list.Items[i]
	}
	return sources, nil
}

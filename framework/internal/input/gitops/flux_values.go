package gitops

import (
	"context"
	"errors"
	"fmt"

	"github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// valuesOf has Flux's own code merge valuesFrom and values.
func (r *resolver) valuesOf(ctx context.Context, t *task, spec helmReleaseSpec) (chart.Values, error) {
	values, err := chartutil.ChartValuesFromReferences(ctx, logr.Discard(), valuesReader{resolver: r}, t.Identity().Namespace, spec.Values, spec.ValuesFrom...)
	for _, ref := range spec.ValuesFrom {
		if id := (reference{Kind: ref.Kind, Name: ref.Name}).identity("", t.Object); err == nil && r.known[id].Unstructured == nil {
			r.note(fmt.Sprintf("%s: it has no values from the optional %s %s, which is not in this checkout", t.Object, ref.Kind, ref.Name))
		}
	}
	failed, is := errors.AsType[*chartutil.ErrValuesReference](err)
	switch {
	case !is:
		return chart.Values(values), err
	case errors.Is(err, chartutil.ErrResourceNotFound):
		_, err = r.find(reference{Kind: failed.Kind, Name: failed.Name.Name}.identity("", t.Object))
		return nil, err
	case errors.Is(err, chartutil.ErrKeyNotFound):
		return nil, fmt.Errorf("the %s %s has no key %s", failed.Kind, failed.Name, failed.Key)
	}
	return nil, fmt.Errorf("the key %s of the %s %s: %w", failed.Key, failed.Kind, failed.Name, failed.Reason) // The cause quotes the values.
}

// valuesReader is the checkout as a client that can only get ConfigMaps and Secrets.
type valuesReader struct {
	client.Client
	resolver *resolver
}

func (v valuesReader) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	id := manifest.Identity{Kind: schema.GroupKind{Kind: "ConfigMap"}, Namespace: key.Namespace, Name: key.Name}
	if _, isSecret := into.(*corev1.Secret); isSecret {
		id.Kind.Kind = "Secret"
	}
	source, err := v.resolver.find(id)
	if isUnresolved(err) && v.resolver.encrypted[id] == nil { // An optional one may be absent, but not unreadable.
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	} else if err != nil {
		return err
	}
	switch into := into.(type) {
	case *corev1.ConfigMap:
		into.Data = dataOf(source)
	case *corev1.Secret:
		into.Data = map[string][]byte{}
		for name, value := range dataOf(source) {
			into.Data[name] = []byte(value)
		}
	}
	return nil
}

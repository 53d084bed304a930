package install

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
)

// listFrom is how many objects of one kind and namespace make a list cheaper than getting each.
const listFrom = 10

// ReadEach is Server.Read for every object, several at a time. On someone else's
// cluster it lists nothing, since that takes more rights and may return far more.
func (in *Installation) ReadEach(ctx context.Context, objects []*Object, visit func(n int, live *unstructured.Unstructured, err error)) {
	collections := map[Object]map[string]int{}
	for n, o := range objects {
		key := Object{Ref: history.Ref{Group: o.Group, Kind: o.Kind, Namespace: o.Namespace}, Version: o.Version}
		if collections[key] == nil {
			collections[key] = map[string]int{}
		}
		collections[key][o.Name] = n
	}
	listed := make([]bool, len(objects))
	for key, names := range collections {
		if !in.Status.Managed || len(names) < listFrom {
			continue
		}
		resource, err := in.Server.AnyVersion(&key)
		if err != nil {
			continue
		}
		_ = in.Server.eachPage(ctx, resource, func(page []unstructured.Unstructured) { // Getting each one gives the reason.
			Each(ctx, page, func(_ int, item unstructured.Unstructured) {
				if n, wanted := names[item.GetName()]; wanted {
					listed[n] = true
					visit(n, &item, nil)
				}
			})
		})
	}
	Each(ctx, objects, func(n int, o *Object) {
		if !listed[n] {
			live, err := in.Server.Read(ctx, o)
			visit(n, live, err)
		}
	})
}

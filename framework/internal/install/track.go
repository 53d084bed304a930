package install

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
)

type installer func(o *Object, previous *unstructured.Unstructured) error

// track makes read the entry's objects, calling install for each in order with
// the manifest that it had before. It returns those that the entry no longer has.
func (in *Installation) track(
	ctx context.Context, e input.Entry, r input.Release, read []manifest.Object, install installer,
) ([]*Object, error) {
	earlier, taken := map[history.Ref]*Object{}, map[history.Ref]*Object{}
	for _, o := range in.Objects {
		if o.Entry == e.Name {
			earlier[o.Ref] = o
		} else {
			taken[o.Ref] = o
		}
	}
	definitions := append(in.trackedDefinitions(), definitionsAmong(read)...)
	if err := in.checkpoint(in.planned(ctx, e, read)...); err != nil {
		return nil, err
	}
	for _, object := range read {
		id := in.refOf(ctx, e, object)
		first := taken[id]
		if first != nil && (e.GitOps != "" || r.Chart != nil) {
			in.warnIfDifferent(first, e, object)
			continue
		}
		o, known := earlier[id]
		delete(earlier, id)
		if !known {
			o = &Object{Object: observe.Object{Ref: id, Entry: e.Name}}
			in.Objects = append(in.Objects, o)
		}
		taken[id] = o
		previous := o.Manifest
		if r.Chart != nil { // It may have been rendered with new passwords.
			in.Secrets.Learn(object.Unstructured)
		}
		o.adopt(object, r)
		o.withhold(in.whyWithheld(ctx, e, o.Manifest, definitions))
		o.Refused, o.Unready = "", false
		err := in.redirectWebhooks(ctx, o, r)
		switch {
		case err != nil:
		case o.redirected:
			err = in.putObject(ctx, o, cmp.Or(previous, o.Manifest))
		default:
			err = install(o, cmp.Or(previous, o.Manifest))
		}
		if err != nil {
			return nil, err
		}
		if !o.Installed() {
			in.Recorder.Drop(o.Ref)
		}
	}
	dropped := in.where(func(o *Object) bool { return earlier[o.Ref] == o })
	in.Objects = in.where(func(o *Object) bool { return earlier[o.Ref] != o })
	for _, o := range dropped {
		in.Recorder.Drop(o.Ref)
	}
	return dropped, in.checkpoint()
}

// planned returns, on someone else's cluster, the objects that an entry is about to add.
func (in *Installation) planned(ctx context.Context, e input.Entry, read []manifest.Object) (objects []*Object) {
	if in.Status.Managed {
		return nil
	}
	tracked := in.byRef()
	for _, object := range read {
		if id := in.refOf(ctx, e, object); tracked[id] == nil {
			planned := observe.Object{Ref: id, Version: object.GroupVersionKind().Version, Entry: e.Name, Title: id.Kind + "/" + id.Name}
			objects = append(objects, &Object{Object: planned})
		}
	}
	return objects
}

// warnIfDifferent is for an object that a repository defines twice. Only the first is checked.
func (in *Installation) warnIfDifferent(first *Object, e input.Entry, object manifest.Object) {
	second := Object{Object: observe.Object{Ref: first.Ref}, Normalized: first.Normalized}
	second.adopt(object, input.Release{Manager: first.Manager})
	if first.Manifest != nil && !reflect.DeepEqual(first.Manifest, second.Manifest) {
		in.Warn(fmt.Sprintf("%s is checked as %s defines it, and not as %s does at %s", first.Ref, first.Entry, e.Name, object.Source))
	}
}

func (in *Installation) refOf(ctx context.Context, e input.Entry, object manifest.Object) history.Ref {
	id := history.RefOf(object.Unstructured)
	namespaced, known := in.Server.IsNamespaced(ctx, object.GroupVersionKind())
	if id.Namespace = in.namespaceOf(e, id); known && !namespaced || !known && object.Identity().Namespace == "" {
		id.Namespace = ""
	}
	return id
}

func (in *Installation) namespaceOf(e input.Entry, id history.Ref) string {
	return cmp.Or(id.Namespace, e.Namespace, metav1.NamespaceDefault)
}

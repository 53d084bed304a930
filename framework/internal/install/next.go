package install

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/gitops"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/await"
)

func (in *Installation) sources() (sources []observe.Source) {
	installed, definitions := sync.OnceValue(in.byRef), sync.OnceValue(in.trackedDefinitions)
	for _, e := range in.Entries {
		r := in.current[e.Name]
		source := observe.Source{Title: e.Title(), NotInstalled: in.notInstalled[e.Name]}
		if source.Bundle = r.Operator; in.Status.Step.Entry == e.Name && !in.Status.Step.Rollback {
			source.Replaced = e.First.Operator
		}
		if r.Chart == nil && !r.Argo && source.NotInstalled == nil && source.Bundle == nil {
			continue
		}
		if r.Chart != nil {
			source.Chart = r.Chart.Chart.String()
		}
		if r.IsHelmRelease() {
			source.HelmRelease = r.Chart.Name
		}
		source.Render = func(ctx context.Context) (observe.Rendering, error) {
			return in.renderNext(ctx, e, r, installed(), definitions())
		}
		sources = append(sources, source)
	}
	return sources
}

// Preview renders another chart in an entry's place, as for a new cluster like this one.
func (in *Installation) Preview(ctx context.Context, name string, release chart.Release) (observe.Rendering, error) {
	e := in.Entries[slices.IndexFunc(in.Entries, func(e input.Entry) bool { return e.Name == name })]
	r := e.First
	r.Chart, r.Argo = &release, true
	return in.renderNext(ctx, e, r, nil, in.trackedDefinitions())
}

func (in *Installation) renderNext(
	ctx context.Context, e input.Entry, r input.Release, installed map[history.Ref]*Object, definitions []*unstructured.Unstructured,
) (next observe.Rendering, _ error) {
	objects, hooks, err := in.renderAgain(ctx, e, r)
	definitions = slices.Concat(definitions, definitionsAmong(objects))
	for n, read := range slices.Concat(objects, hooks) {
		o := &Object{Object: observe.Object{Ref: in.refOf(ctx, e, read), Entry: e.Name}}
		o.adopt(read, r)
		earlier := installed[o.Ref]
		if earlier == nil || earlier.Revision != o.Revision || o.Revision == "" {
			in.Secrets.Learn(read.Unstructured)
		}
		switch withheld, _ := in.whyWithheld(ctx, e, o.Manifest, definitions); {
		case withheld != "" && o.Custom():
		case n >= len(objects) || r.Argo && gitops.IsHook(read):
			next.Hooks = append(next.Hooks, &o.Object)
		case earlier == nil || withheld != "": // A dry run of what is withheld harms nothing.
			next.Objects = append(next.Objects, observe.Update{Rendered: &o.Object})
		case r.IsHelmRelease() && r.Manager == "" && reflect.DeepEqual(earlier.Manifest, o.Manifest): // Helm would send nothing.
		case earlier.Entry == e.Name && earlier.Installed() && !earlier.Watched:
			next.Objects = append(next.Objects, observe.Update{Rendered: &o.Object, Installed: &earlier.Object})
		}
	}
	return next, err
}

func (in *Installation) renderAgain(ctx context.Context, e input.Entry, r input.Release) (objects, hooks []manifest.Object, err error) {
	switch {
	case r.Chart == nil:
		return r.Objects, r.Hooks, nil
	case r.Argo:
		server, err := in.helm(ctx, e, r).Capabilities()
		if err != nil {
			return nil, nil, err
		}
		return template(ctx, r, server)
	}
	rendered, err := await.Interruptibly(ctx, func() (chart.Rendered, error) { return in.helm(ctx, e, r).TryUpgrade(ctx, *r.Chart) })
	return rendered.Objects, rendered.Hooks, err
}

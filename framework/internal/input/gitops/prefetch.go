package gitops

import (
	"cmp"
	"context"
	"sync"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
)

// beginPrefetching lets what the tasks will ask for one after another be fetched side by side.
func beginPrefetching(ctx context.Context) (later func(fetch func(context.Context)), end func()) {
	const atOnce = 8
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	later = func(fetch func(context.Context)) {
		running.Go(func() {
			if slots <- struct{}{}; ctx.Err() == nil {
				fetch(ctx)
			}
			<-slots
		})
	}
	return later, func() { cancel(); running.Wait() }
}

func (r *resolver) prefetch(tasks []*task) {
	defer func(was waiting) { r.waiting = was }(r.waiting)
	r.waiting = forAll // A source that is not known yet has not been missed.
	load := func(ref chart.Reference, err error) {
		if err == nil {
			r.later(func(ctx context.Context) { _, _ = r.Charts.Load(ctx, ref) })
		}
	}
	for _, t := range tasks {
		switch t.Identity().Kind {
		case helmReleaseKind:
			spec, err := specOf[helmReleaseSpec](t.Object)
			switch {
			case cmp.Or(err, spec.check()) != nil:
			case spec.ChartRef != nil && spec.ChartRef.Kind == "OCIRepository":
				load(r.locateOCIChart(*spec.ChartRef, t.Object))
			case spec.Chart.Spec.SourceRef.Kind == "HelmRepository":
				load(r.locateInRepository(spec.Chart.Spec, t.Object))
			}
		case applicationKind:
			spec, _ := specOf[applicationSpec](t.Object) // Resolving it reports a wrong type.
			for _, source := range spec.all() {
				if source.isChart() {
					load(source.chart(), nil)
				} else if len(r.checkout.urls) > 0 && !r.checkout.mayBe(source.RepoURL) {
					r.later(func(ctx context.Context) { _, _ = download.From(ctx).Git(ctx, source.RepoURL, source.TargetRevision) })
				}
			}
		}
	}
}

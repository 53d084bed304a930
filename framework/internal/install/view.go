package install

import (
	"cmp"
	"context"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

// View lets the objects come to rest, and returns the stage as the checks see it, but for its baseline.
func (in *Installation) View(ctx context.Context) (*observe.View, error) {
	view := &observe.View{
		Stage: observe.Stage{ID: in.Status.StageID, Step: in.Status.Step, Next: in.Status.Next}, RunID: in.Status.RunID,
		RealNodes: in.Status.RealNodes, Managed: in.Status.Managed, ReadyTimeout: in.ReadyTimeout,
		API: in.Server, Oldest: in.oldest, Newest: in.newest, Limit: in.Limit, Warn: in.Warn, Sources: in.sources(), ForcedDown: in.Status.ForcedDown,
	}
	err := in.watchOperands(ctx)
	if err != nil {
		return view, err
	}
	view.Objects, err = in.settle(ctx, in.Objects)
	for _, r := range view.Objects {
		r.Pods = in.Recorder.PodsOf(r.Ref)
	}
	return view, err
}

// Update gives an object a real update that should change nothing else.
func (in *Installation) Update(ctx context.Context, o *observe.Object) error {
	if o.Is(olmGroup, "ClusterServiceVersion") { // OLM would copy the annotation into its pods, and so replace them.
		_, err := in.Server.Annotate(ctx, o, in.Status.StageID, observe.DryRun)
		return err
	}
	updated, err := in.Server.Annotate(ctx, o, in.Status.StageID, observe.ForReal)
	if err == nil {
		in.Recorder.Observe(o.Ref, updated, history.Writer{User: history.Self})
	}
	return err
}

// SettleUpdated lets objects come to rest again, so that the history shows a rollout that their update started.
func (in *Installation) SettleUpdated(ctx context.Context, refs []history.Ref) error {
	in.Recorder.Log.Record(history.Event{Updated: refs})
	byRef, updated := in.byRef(), make([]*Object, len(refs))
	for n, ref := range refs {
		updated[n] = byRef[ref]
	}
	_, err := in.settle(ctx, updated)
	return err
}

// Subjects places each object at its manifest, and each chart at what asks for it or else at its Chart.yaml.
// An object of a fetched chart has no manifest among the user's files, and is placed with its chart.
func (in *Installation) Subjects() (subjects []report.Subject) {
	asksForChart, labels := map[string]string{}, map[string]string{}
	for _, e := range in.Entries {
		if label := e.Label(); label != e.Name {
			labels[e.Name] = label
		}
		current, subject := in.current[e.Name], report.Subject{Title: e.Title(), Kind: report.KindInput, Input: e.Name, Namespace: e.Namespace}
		switch {
		case current.Chart != nil:
			if subject.Namespace = current.Chart.Namespace; current.Chart.Chart.Source() == "" {
				asksForChart[e.Name] = e.Place
			}
			subjects = append(subjects, subject.At(cmp.Or(e.Place, current.Chart.Chart.Source())))
		case current.Operator != nil:
			subjects = append(subjects, subject.At(current.Operator.Source))
		case current.Argo || in.notInstalled[e.Name] != nil:
			subjects = append(subjects, subject.At(e.Place))
		}
	}
	for _, o := range in.Objects {
		subject := report.Subject{Title: o.Title, Input: cmp.Or(o.Entry, "watched"), Path: labels[o.Entry], Namespace: o.Namespace}
		subjects = append(subjects, subject.At(cmp.Or(asksForChart[o.Entry], o.Source)))
	}
	return subjects
}

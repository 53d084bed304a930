// Package availability asks whether the user's Services and DaemonSets last through the upgrade of the nodes.
package availability

import (
	"context"
	"fmt"
	"strconv"

	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/platform"
	"github.com/skewwalk/skewwalk/internal/refusal"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// Check is the check.
type Check struct {
	Platform platform.Platform
	// NoRoom names pods of a snapshot's source that would fit nowhere while their node is gone.
	NoRoom []string
}

// Observe asks of Services after each drain, and of DaemonSets wherever the platform changes what nodes there are.
func (c Check) Observe(ctx context.Context, view *observe.View) (observed []observe.Observation, _ error) {
	if view.Step.Drain {
		observed = c.services(ctx, view)
	}
	if surges := c.Platform.Replace != nil && c.Platform.Replace.MaxSurge > 0; view.Step.Drain && !surges && len(c.NoRoom) > 0 {
		cause := refusal.Named(refusal.Other, "no room").Saying("With one node gone, the source has too little CPU or memory for " + textutil.Sentence(c.NoRoom, 5) + ".")
		cause.Remedy = "Let a new node come first, with a surge of 1 or more, or add a node to the pool."
		observed = append(observed, observe.ChangeOf(observe.Drain, observe.Question{Suite: report.SuiteChanges, Name: "each pool has room for a drain"}, cause))
	}
	for _, r := range view.Objects {
		if (c.Platform.Replace != nil || c.Platform.Roles) && r.Is("apps", "DaemonSet") && r.Live != nil {
			observed = append(observed, coverage(view, r))
		}
	}
	return observed, context.Cause(ctx)
}

// coverage looks for what Kubernetes calls ready: a DaemonSet that no longer wants some of its nodes.
func coverage(view *observe.View, r *observe.Reading) observe.Observation {
	o := observe.Observation{Question: r.Question("covers as many nodes as at the baseline"), Answer: observe.Accept}
	o.Key = o.Name + " " + r.Revision
	now := kube.Number(r.Live.Object, "status", "desiredNumberScheduled")
	o.Stored = &observe.Stored{Fields: fields.Fields{"nodes": fmt.Sprint(now)}}
	if stored := view.Baseline.Record(o.Key).Stored; stored != nil {
		if before, _ := strconv.ParseInt(stored.Fields["nodes"], 10, 64); now < before {
			cause := refusal.OfFewerNodes(r.Ref)
			o.Answer = observe.Because(observe.Refused, cause, "%s ran on %d nodes at the baseline, and now matches %d.", r.Ref, before, now)
		}
	}
	return o
}

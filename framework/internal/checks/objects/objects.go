// Package objects asks the questions that every one of the user's objects gets at every stage.
// Whether one was disturbed is for the judge to say, from the history.
package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/judge"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Updater gives objects a real update, which the history must know for skewwalk's own.
type Updater interface {
	Update(ctx context.Context, o *observe.Object) error
	SettleUpdated(ctx context.Context, objects []history.Ref) error
}

// Check is the check.
type Check struct {
	Updater Updater
	// StartPods allows copies to run on someone else's cluster.
	StartPods bool
}

// The names of the results, after the object's title.
const (
	isReady      = "is ready"
	appliesAgain = "applies again"
	oldWrite     = "survives a write through the oldest API server"
	creatable    = "could be created from nothing"
	getsNewPods  = "can get new pods"
)

// asking is the check at one stage.
type asking struct {
	Check
	*observe.View
	copies map[*observe.Reading]*copies.Workload
	// pods and nodes are listed when they are first needed.
	pods  map[string]func() podIndex
	nodes func() ([]corev1.Node, error)
	// ofRequests is what a request depends on.
	ofRequests []skew.Component
}

// Observe gathers the evidence of what is not ready before it touches anything.
func (c Check) Observe(ctx context.Context, view *observe.View) ([]observe.Observation, error) {
	a := &asking{Check: c, View: view, copies: map[*observe.Reading]*copies.Workload{}, pods: map[string]func() podIndex{}}
	a.nodes = sync.OnceValues(func() ([]corev1.Node, error) { return observe.ListAs[corev1.Node](ctx, view.API, "Node", "", "") })
	a.ofRequests = view.RequestsDependOn(ctx)
	workloads := a.prepare(ctx)
	observed := make([][]observe.Observation, len(view.Objects))
	await.Each(ctx, view.Objects, func(n int, r *observe.Reading) { observed[n] = a.read(ctx, r) })
	await.Each(ctx, view.Objects, func(n int, r *observe.Reading) { observed[n] = append(observed[n], a.write(ctx, r)...) })
	if err := a.settleUpdated(ctx, observed); err != nil {
		return nil, err
	}
	started := a.startCopies(ctx, workloads)
	for n, r := range view.Objects {
		if r.TemplatePath() != nil && !r.Watched && !r.Shared {
			observed[n] = append(observed[n], a.newPods(r, started))
		}
		for k := 0; k < len(observed[n]) && r.Origin != nil; k++ {
			a.excuseRestored(r, &observed[n][k])
		}
	}
	return slices.Concat(observed...), context.Cause(ctx)
}

func (a *asking) prepare(ctx context.Context) (workloads []*copies.Workload) {
	for _, r := range a.Objects {
		if a.pods[r.Namespace] == nil {
			a.pods[r.Namespace] = sync.OnceValue(func() podIndex { return indexPods(ctx, a.API, r.Namespace) })
		}
		source := r.Manifest // A live pod or job holds fields that only its controller may set.
		if r.Group == "apps" || r.Kind == "ReplicationController" {
			source = r.Live
		}
		if r.TemplatePath() != nil && r.Installed() && !r.Watched && !r.Shared && source != nil {
			a.copies[r] = copies.Of(a.View, r, source)
			a.copies[r].Resume()
			workloads = append(workloads, a.copies[r])
		}
	}
	similarity := copies.Exactly
	if isOfRealNode := a.RealNodes && a.Step.Touches(skew.Kubelet, skew.Proxy); !a.Asks() && !isOfRealNode && len(a.Step.Replaces) == 0 {
		similarity = copies.Roughly // The others are carried over.
	}
	copies.Admit(ctx, a.View, workloads, similarity)
	return workloads
}

func (a *asking) settleUpdated(ctx context.Context, observed [][]observe.Observation) error {
	var updated []history.Ref
	wasUpdated := func(o observe.Observation) bool {
		return o.State == observe.Accepted && o.CarriedFrom == "" && strings.HasSuffix(o.Name, judge.TakesUpdate)
	}
	for n, r := range a.Objects {
		if len(r.Pods) > 0 && slices.ContainsFunc(observed[n], wasUpdated) {
			updated = append(updated, r.Ref)
		}
	}
	if len(updated) == 0 {
		return nil
	}
	return a.Updater.SettleUpdated(ctx, updated)
}

// notInstalled is the answer to what needs the object on the cluster. Its own result "applies again" gives the cause.
func notInstalled(r *observe.Reading) observe.Answer {
	return observe.Exclude(cmp.Or(r.Withheld, "it could not be installed"))
}

// excuseRestored keeps the faults of a snapshot's source, and of the copying, from failing the walk. But a workload
// that runs in the source and could get no new pod there goes down with the first drain.
func (a *asking) excuseRestored(r *observe.Reading, o *observe.Observation) {
	if o.State != observe.Refused {
		return
	}
	o.Excuse = "it was so in the copy before any upgrade"
	c, aboutPods := a.copies[r], strings.HasSuffix(o.Name, isReady) || strings.HasSuffix(o.Name, getsNewPods)
	if c == nil || !aboutPods || r.Origin.Unhealthy != "" || r.Group == "batch" || isAtRest(r) || !a.IsBaseline() && !a.neverRan(r) {
		return
	}
	nodes, _ := a.nodes() // Without them, it is unchecked below.
	eligible, _ := c.Eligible(nodes)
	fitsNoNode := len(nodes) > 0 && len(eligible) == 0 && !strings.Contains(fmt.Sprint(c.Pod), corev1.LabelHostname)
	if r.Kind == "DaemonSet" || !fitsNoNode && (c.PodRefusal == nil || !refusal.Classify(c.PodRefusal).Reason.AboutContent()) {
		o.State, o.Message = observe.Unanswered, "it runs in the source, and not in the copy: "+o.Message
		return
	}
	const lead = "Its pods run in the source, but cannot come back once a drain evicts them. "
	o.UntilDrain, o.Message = true, lead+o.Message+r.Origin.Doubt
	for n, cause := range o.Causes {
		o.Causes[n] = cause.Saying(lead + cmp.Or(cause.Message, o.Message[len(lead):]) + r.Origin.Doubt)
	}
}

// neverRan reports whether no stage has seen the object ready.
func (a *asking) neverRan(r *observe.Reading) bool {
	return a.Baseline.Record(r.Question(isReady).BaselineKey()).State != observe.Accepted
}

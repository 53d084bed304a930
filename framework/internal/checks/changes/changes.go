// Package changes asks the cluster the same questions at the baseline and after
// each step, and reports how the answers differ. It knows no list of changes.
package changes

import (
	"context"
	"slices"
	"sync"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/install"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/walk"
)

type check struct {
	*install.Installation
	changed func(report.Change)

	mu sync.Mutex
	memory
	// early is each component's metrics before anything of the user's was installed.
	early map[skew.Component][]string
}

// New returns the check, which calls changed for each change.
func New(installation *install.Installation, changed func(report.Change)) walk.Check {
	return &check{Installation: installation, changed: changed, memory: newMemory()}
}

func (c *check) Baseline(ctx context.Context, status control.Status) error {
	if status.Managed && status.Next != nil && c.Plan.HasOwnThings() {
		c.early = c.readPages(ctx, status.Managed)
	}
	return nil
}

func (c *check) Stage(ctx context.Context, status control.Status) ([]report.Result, error) {
	objects := slices.DeleteFunc(slices.Clone(c.Objects), func(o *install.Object) bool { return o.Manifest == nil || !o.Installed() })
	if len(c.Objects) == 0 {
		return nil, nil
	}
	if err := c.load(status); err != nil {
		return nil, err
	}
	found := &findings{}
	server := mayChange(status.Step, skew.APIServer)
	if server {
		c.restoreAll(ctx, objects, found)
	}
	if status.Step.Kind == skew.StepBaseline && status.Next == nil { // No later stage could differ.
		return c.conclude(status, found), nil
	}
	questions := c.questions(objects, server, mayChange(status.Step, skew.APIServer, skew.ControllerManager))
	if err := c.compareAll(ctx, questions, objects, found); err != nil {
		return nil, err
	}
	return c.conclude(status, found), c.save(status)
}

func (*check) End(context.Context) error { return nil }

// mayChange reports whether a step may have changed what one of the components
// answers. An add-on can, through admission, and so can whatever is unknown.
func mayChange(step skew.Step, components ...skew.Component) bool {
	if len(step.Changes) == 0 {
		return step.Kind != skew.StepDrain
	}
	return slices.ContainsFunc(step.Changes, func(c skew.Change) bool { return slices.Contains(components, c.Component) })
}

// compareAll asks every question once, and a second time if it is new or its answer
// differs. The metrics are read around that work, which is the same in every stage.
func (c *check) compareAll(ctx context.Context, questions []*question, objects []*install.Object, found *findings) error {
	metrics := c.beginMetrics(ctx, objects)
	c.ask(ctx, questions)
	metrics.read(ctx)
	c.ask(ctx, slices.DeleteFunc(slices.Clone(questions), func(q *question) bool { return c.confirmsBaseline(q) }))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, q := range questions {
		c.compare(q, found)
	}
	metrics.compare(ctx, found)
	return context.Cause(ctx)
}

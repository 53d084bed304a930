package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/changes/queries"
	"github.com/skewwalk/skewwalk/framework/internal/install"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/await"
)

// appearLimit is how long a metric gets to appear, since some are set only every five seconds.
const appearLimit = 6 * time.Second

// usedMetric is one need of one of the user's rules or dashboards.
type usedMetric struct {
	queries.Need
	subject string
}

// metricsLook is one stage's look at the metrics. It is nil where there is nothing to look for.
type metricsLook struct {
	*check
	workloads []*install.Object
	used      []usedMetric
	wanted    map[string]bool
	// readings are those before and between the two rounds of questions, at the baseline.
	readings []map[skew.Component]exposed
}

func (c *check) beginMetrics(ctx context.Context, objects []*install.Object) *metricsLook {
	if !mayChange(c.Status.Step, slices.Collect(maps.Keys(jobWords))...) {
		return nil
	}
	m := &metricsLook{check: c, wanted: map[string]bool{}}
	for _, o := range c.Objects {
		if o.Manifest != nil {
			m.used = append(m.used, m.usedIn(o.Title, o.Manifest)...)
		}
	}
	for _, e := range c.Entries { // The baseline must also answer for an entry's next release.
		for _, next := range e.Second.Objects {
			m.usedIn("", next.Unstructured)
		}
	}
	if len(m.wanted) == 0 {
		c.early = nil
		return nil
	}
	m.workloads = slices.DeleteFunc(slices.Clone(objects), func(o *install.Object) bool { return len(o.TemplatePath()) == 0 || o.NoNewPods })
	m.read(ctx)
	return m
}

func (m *metricsLook) usedIn(title string, u *unstructured.Unstructured) (used []usedMetric) {
	for _, query := range queries.In(u) {
		needs, err := query.Needs()
		if err != nil && title != "" {
			m.Warn(title + " holds a query that is not PromQL, whose metrics were not compared")
		}
		for _, need := range needs {
			m.wanted[need.Metric], m.wanted[histogramPart.ReplaceAllString(need.Metric, "")] = true, true
			used = append(used, usedMetric{need, fmt.Sprintf("%s (%s)", title, query.Owner)})
		}
	}
	return used
}

// read takes a reading for the baseline, if that is still to be taken.
func (m *metricsLook) read(ctx context.Context) {
	if m != nil && m.Metrics == nil {
		m.readings = append(m.readings, m.readNow(ctx))
	}
}

// readNow first lists every built-in kind, so that each reading follows some of the same requests.
func (m *metricsLook) readNow(ctx context.Context) map[skew.Component]exposed {
	if len(m.workloads) == 0 {
		_, _ = m.listChildren(ctx) // Only the requests matter.
	}
	return m.parse(m.readPages(ctx, m.Status.Managed))
}

func (m *metricsLook) parse(pages map[skew.Component][]string) map[skew.Component]exposed {
	all := map[skew.Component]exposed{}
	for component, texts := range pages {
		parsed, err := parsePages(texts, m.wanted)
		if err != nil {
			m.Limit(fmt.Sprintf("The metrics of %s were not compared: %v", component, err))
			continue
		}
		all[component] = parsed
	}
	return all
}

// readPages leaves out a component of which any instance does not answer.
func (c *check) readPages(ctx context.Context, managed bool) map[skew.Component][]string {
	instances := skew.State{{Component: skew.APIServer}}
	if managed {
		instances = c.Plan.Route(false).Topology.At(c.Plan.From).Of(slices.Collect(maps.Keys(jobWords))...)
	}
	pages, errs := make([]string, len(instances)), make([]error, len(instances))
	var group sync.WaitGroup
	for n, i := range instances {
		group.Go(func() {
			pages[n], errs[n] = control.GetMetrics.Do(ctx, c.Supervisor, skew.Instance{Component: i.Component, Node: i.Node})
		})
	}
	group.Wait()
	all := map[skew.Component][]string{}
	for n, i := range instances {
		all[i.Component] = append(all[i.Component], pages[n])
	}
	for n, i := range instances {
		if errs[n] != nil && ctx.Err() == nil {
			c.Limit(fmt.Sprintf("The metrics of %s were not compared: %v", i.Component, errs[n]))
			delete(all, i.Component)
		}
	}
	return all
}

func (m *metricsLook) compare(ctx context.Context, found *findings) {
	if m == nil {
		return
	}
	now := m.readNow(ctx)
	if m.Metrics == nil {
		m.takeBaseline(now)
	}
	mayAppear := func(l loss) bool { return !l.certain && !m.Listed[l.key()] }
	var losses []loss
	first := true
	_ = await.Within(ctx, appearLimit, func(limited context.Context) error { // What is still missing then is the answer.
		if !first {
			m.handleCopies(ctx, m.workloads[:min(len(m.workloads), 8)])
			now = m.readNow(ctx)
		}
		first, losses = false, m.losses(now, found)
		if slices.ContainsFunc(losses, mayAppear) {
			return cmp.Or(limited.Err(), errors.New("a metric is missing"))
		}
		return nil
	})
	for _, l := range losses {
		found.add(l.topic, "", l.finding)
	}
}

// takeBaseline marks nothing as steady on someone else's cluster, where requests meet several servers of any age.
func (m *metricsLook) takeBaseline(now map[skew.Component]exposed) {
	early := m.parse(m.early)
	m.Metrics, m.early = now, nil
	for component, e := range now {
		if m.Status.Managed {
			e.markSteady(early[component], m.readings[0][component], m.readings[1][component])
		}
	}
}

func (m *metricsLook) losses(now map[skew.Component]exposed, found *findings) []loss {
	var all []loss
	for _, used := range m.used {
		t := topic{kindMetric, used.subject}
		losses, applies := lossesOf(used.Need, m.Metrics, now)
		if applies {
			found.add(t, "")
		}
		for _, l := range losses {
			l.topic = t
			all = append(all, l)
		}
	}
	return all
}

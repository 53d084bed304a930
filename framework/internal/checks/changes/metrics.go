package changes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/metrics"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// appearLimit is how long a metric gets to appear, since some are set only every five seconds.
const appearLimit = 6 * time.Second

// ReadEarlyMetrics notes, before anything of the user's is installed, what the components expose from their start.
func (c *Check) ReadEarlyMetrics(ctx context.Context) { c.early, c.earlyErr = c.Pages(ctx) }

// metricsReading is one stage's. It is nil where there is nothing to look for.
type metricsReading struct {
	*Check
	view      *observe.View
	workloads []*question
	// observed has one observation for each rule or dashboard.
	observed []observe.Observation
	wanted   map[string]bool
	// rounds are the readings before and between the two rounds of questions, at the baseline.
	rounds []metrics.ByComponent
	err    error
}

func (c *Check) beginMetrics(ctx context.Context, view *observe.View, objects []*observe.Reading) *metricsReading {
	if c.unasked[observe.Metric] {
		return nil
	}
	m := &metricsReading{Check: c, view: view, wanted: map[string]bool{}, err: c.earlyErr}
	for _, r := range view.Objects {
		if r.Manifest != nil {
			m.addNeeds(r.Title, r.Manifest)
		}
	}
	for _, u := range c.Upcoming {
		m.addNeeds("", u)
	}
	if len(m.wanted) == 0 {
		c.early = nil
		return nil
	}
	for _, r := range objects {
		if len(r.TemplatePath()) > 0 && r.Unready == nil && len(m.workloads) < 8 {
			m.workloads = append(m.workloads, newQuestion(observe.Controller, r))
		}
	}
	m.read(ctx)
	return m
}

func (m *metricsReading) addNeeds(title string, u *unstructured.Unstructured) {
	byOwner := map[string]*observe.Compared{}
	for _, query := range metrics.In(u) {
		needs, err := query.Needs()
		for _, need := range needs {
			for _, family := range need.Families() {
				m.wanted[family] = true
			}
		}
		switch {
		case title == "":
		case err != nil:
			m.view.Warn(title + " holds a query that is not PromQL, whose metrics were not compared")
		case byOwner[query.Owner] == nil:
			o := newObservation(observe.Metric, fmt.Sprintf("%s (%s)", title, query.Owner))
			o.Compared.Needs, byOwner[query.Owner], m.observed = needs, o.Compared, append(m.observed, o)
		default:
			byOwner[query.Owner].Needs = append(byOwner[query.Owner].Needs, needs...)
		}
	}
}

// read takes a reading for the baseline, if that is still to be taken.
func (m *metricsReading) read(ctx context.Context) {
	if m != nil && m.view.Baseline.Metrics() == nil {
		m.rounds = append(m.rounds, m.readNow(ctx))
	}
}

// readNow follows some of the same requests each time: without workloads to copy, it lists every built-in kind itself.
func (m *metricsReading) readNow(ctx context.Context) metrics.ByComponent {
	if len(m.workloads) == 0 {
		_, _ = m.view.API.ListLabelled(ctx, copies.Label) // Only the requests matter.
	}
	pages, err := m.Pages(ctx)
	m.err = cmp.Or(m.err, err)
	return m.parse(pages)
}

func (m *metricsReading) parse(pages map[skew.Component][]string) metrics.ByComponent {
	all := metrics.ByComponent{}
	for component, texts := range pages {
		var err error
		all[component], err = metrics.Parse(texts, m.wanted)
		m.err = cmp.Or(m.err, err)
	}
	return all
}

func (m *metricsReading) observe(ctx context.Context) []observe.Observation {
	if m == nil {
		return nil
	}
	now := m.readNow(ctx)
	// Nothing is steady on someone else's cluster, where requests meet several servers of any age.
	if len(m.rounds) > 0 && m.view.Managed {
		early := m.parse(m.early)
		for component, exposed := range now {
			exposed.MarkSteady(early[component], m.rounds[0][component], m.rounds[1][component])
		}
	}
	for began := time.Now(); m.mayAppear(now) && time.Since(began) < appearLimit && ctx.Err() == nil; now = m.readNow(ctx) {
		askControllers(ctx, m.view, m.workloads) // That moves the counters, and takes time.
	}
	m.early, m.earlyErr = nil, nil
	baseline := newObservation(observe.Metric, "the components") // An entry's next release may be the first to have a query.
	baseline.Reference = true
	m.observed = append(m.observed, baseline)
	for n := range m.observed {
		if o := &m.observed[n]; m.err == nil {
			o.Answer, o.Compared.Exposed = observe.Accept, now
		} else {
			o.Answer = observe.Because(observe.Unanswered, refusal.NewCause(refusal.Unanswered, m.err.Error()), "the metrics could not be read: %v", m.err)
		}
	}
	return m.observed
}

func (m *metricsReading) mayAppear(now metrics.ByComponent) bool {
	for _, o := range m.observed {
		for _, need := range o.Compared.Needs {
			losses, _ := metrics.Losses(need, m.view.Baseline.Metrics(), now)
			if slices.ContainsFunc(losses, func(l metrics.Loss) bool { return !l.Certain && !m.view.Baseline.IsListed(o.Subject, l.Message) }) {
				return true
			}
		}
	}
	return false
}

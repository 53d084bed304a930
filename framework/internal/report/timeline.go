package report

import (
	"cmp"
	"fmt"
	"slices"
)

// timeline puts steps, outages and restarts on one axis. Events says the same in words.
type timeline struct {
	End    string
	Lanes  []lane
	Events []event
}

type lane struct {
	Name, Note string
	Bars       []bar
}

// bar has its position as percentages of the run's length.
type bar struct{ Class, X, Width, Title string }

type event struct {
	start    float64
	At, Text string
}

func (r *Report) timeline() timeline {
	end := max(r.Seconds, 0.1)
	for _, stage := range r.Stages {
		end = max(end, stage.Start+stage.Seconds)
	}
	t := timeline{End: duration(end)}
	span := func(class string, start, seconds float64, title string) bar {
		const thinnest = 0.4 // Percent: a short outage must still be seen.
		x := min(max(0, 100*start/end), 100-thinnest)
		return bar{class, fmt.Sprintf("%.2f%%", x), fmt.Sprintf("%.2f%%", max(thinnest, 100*seconds/end)), title}
	}
	happened := func(class string, start, seconds float64, text string) bar {
		t.Events = append(t.Events, event{start, duration(start), text})
		return span(class, start, seconds, text)
	}
	for _, stage := range r.Stages {
		checks := max(0, stage.Seconds-stage.StepSeconds)
		t.Lanes = append(t.Lanes, lane{stage.describe(), fmt.Sprintf("step %s, checks %s", duration(stage.StepSeconds), duration(checks)), []bar{
			span("checks", stage.Start+stage.StepSeconds, checks, "checks"),
			happened("step", stage.Start, stage.StepSeconds, "Step: "+stage.describe()),
		}})
	}
	for _, probe := range r.Probes {
		l := lane{Name: "probe: " + probe.Name, Note: probe.tally()}
		for _, o := range probe.Outages {
			text := fmt.Sprintf("Outage of %s for %s during %s: %s", probe.Name, duration(o.Seconds), cmp.Or(o.Stage, o.Step), o.Cause)
			l.Bars = append(l.Bars, happened("outage", o.Start, o.Seconds, text))
		}
		t.Lanes = append(t.Lanes, l)
	}
	if len(r.Restarts) > 0 {
		l := lane{Name: "restarts", Note: plural(len(r.Restarts), "restart")}
		for _, restart := range r.Restarts {
			l.Bars = append(l.Bars, happened("restart", restart.At, 0, fmt.Sprintf("Restart of %s: %s", restart.Name, restart.Reason)))
		}
		t.Lanes = append(t.Lanes, l)
	}
	slices.SortStableFunc(t.Events, func(a, b event) int { return cmp.Compare(a.start, b.start) })
	return t
}

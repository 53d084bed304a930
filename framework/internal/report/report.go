// Package report holds what a run found and writes it in every format.
package report

import (
	"time"

	"github.com/skewwalk/skewwalk/internal/refusal"
)

// SchemaVersion is the version of report.json. Fields may be added under it,
// but none is removed or changes its meaning.
const SchemaVersion = 1

// Verdict is the outcome of a run.
type Verdict string

// The verdicts. A run that has not ended has the verdict Error, so that a
// report which was cut off never reads as a pass.
const (
	Pass        Verdict = "pass"
	Fail        Verdict = "fail"
	Error       Verdict = "error"
	Interrupted Verdict = "interrupted"
)

// Status is the outcome of one check at one stage.
type Status string

// The statuses.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
	Flaked  Status = "flaked"
	Waived  Status = "waived"
)

// Report is report.json.
type Report struct {
	SchemaVersion int     `json:"schemaVersion"`
	Provider      string  `json:"provider"`
	Verdict       Verdict `json:"verdict"`
	Seconds       float64 `json:"seconds"`
	// Name is the user's name for the run; Title describes its plan.
	Name    string    `json:"name,omitempty"`
	Title   string    `json:"title"`
	Started time.Time `json:"started"`
	// Finished is false in the reports that are saved while a walk goes on.
	Finished bool `json:"finished"`
	// Error says why the verdict is Error, or why a run without a failed result
	// has the verdict Fail.
	Error string `json:"error,omitempty"`
	// UnsupportedSkew is the rule of the skew policy that the user waived.
	UnsupportedSkew string `json:"unsupportedSkew,omitempty"`
	// NotUpgraded names the parts of the cluster that no step changed.
	NotUpgraded []string `json:"notUpgraded,omitempty"`
	// Limits says what the run simulated or could not check.
	Limits []string `json:"limits,omitempty"`
	// AllowUnchecked says that an unchecked finding leaves the verdict alone.
	AllowUnchecked bool `json:"allowUnchecked,omitempty"`
	// Findings and Coverage follow from the rest, and are worked out whenever the report is written.
	Findings []Finding `json:"findings"`
	Coverage Coverage  `json:"coverage"`
	// Planned lists the IDs of all stages, reached or not.
	Planned      []string  `json:"planned"`
	FirstFailure *Failure  `json:"firstFailure"`
	Stages       []Stage   `json:"stages"`
	Warnings     []Warning `json:"warnings"`
	Changes      []Change  `json:"changes"`
	Probes       []Probe   `json:"probes"`
	Restarts     []Restart `json:"restarts,omitempty"`
	// Subjects says where the things that results and changes name come from.
	Subjects []Subject `json:"subjects,omitempty"`
	// History is the part of the run's history that the timeline shows.
	History []Event `json:"history,omitempty"`
	// Explanation is set once the first failure has been explained.
	Explanation *Explanation `json:"explanation,omitempty"`

	// Scrub, if set, hides credentials in all that is written or printed.
	Scrub func(string) string `json:"-"`

	// Only a settled report has these.
	byTitle map[string]Subject
	groups  []group
}

// Failure points at the first failed result.
type Failure struct {
	Stage   string `json:"stage"`
	Step    string `json:"step"`
	Suite   string `json:"suite"`
	Name    string `json:"name"`
	Message string `json:"message"`
	// Reproduce is a shell command that stops at that stage and keeps the cluster.
	Reproduce string `json:"reproduce,omitempty"`
}

// Stage is the cluster at rest after a step, with what was checked there.
type Stage struct {
	ID   string `json:"id"`
	Step string `json:"step"`
	// Description reads like "kube-scheduler 1.33.4 -> 1.34.3".
	Description string `json:"description"`
	// Versions has, for each component, what each running instance reported.
	Versions map[string][]string `json:"versions"`
	// Addons has the release of each running add-on.
	Addons map[string]string `json:"addons,omitempty"`
	// Start is when the step began, in seconds since the run's start. The step
	// took StepSeconds; with its checks, the stage took Seconds.
	Start       float64  `json:"start"`
	StepSeconds float64  `json:"stepSeconds"`
	Seconds     float64  `json:"seconds"`
	Results     []Result `json:"results"`
	// Reproduce is Failure.Reproduce for a stage with a failure.
	Reproduce string `json:"reproduce,omitempty"`
}

// Result is one check at one stage. Suite and Name identify it in every stage
// and every run.
type Result struct {
	Suite   string   `json:"suite"`
	Name    string   `json:"name"`
	Labels  []string `json:"labels"`
	Status  Status   `json:"status"`
	Message string   `json:"message"`
	Seconds float64  `json:"seconds"`
	// Subject is the title of the user's object that the result is about.
	Subject string `json:"subject,omitempty"`
	// Since names the earlier stage from which this result has failed without a
	// break, so that one cause is shown once.
	Since    string     `json:"since,omitempty"`
	Evidence []Evidence `json:"evidence,omitempty"`
	// CarriedFrom names the stage whose pass is carried over. No step since has changed what the result depends on.
	CarriedFrom string `json:"carriedFrom,omitempty"`
	// Unchecked says that it is skipped, or waived, because something that the user named got no answer.
	Unchecked bool `json:"unchecked,omitempty"`
	// Causes says why it failed or is unchecked.
	Causes []refusal.Cause `json:"causes,omitempty"`
}

// Evidence is text that supports a result: a diff, events, the end of a log.
type Evidence struct {
	Title string `json:"title"`
	Text  string `json:"text"`
}

// Warning is worth knowing but fails nothing.
type Warning struct {
	Stage   string `json:"stage"`
	Message string `json:"message"`
	// Deprecation marks one that says that an API or a field will go. Subjects are the objects that use it.
	Deprecation bool     `json:"deprecation,omitempty"`
	Subjects    []string `json:"subjects,omitempty"`
}

// Probe is what one probe saw during all steps.
type Probe struct {
	Name    string   `json:"name"`
	Samples int      `json:"samples"`
	Outages []Outage `json:"outages"`
}

// Outage is an interval in which a probe's samples failed.
type Outage struct {
	Stage string `json:"stage"`
	Step  string `json:"step"`
	// Start is in seconds since the run's start.
	Start   float64 `json:"start"`
	Seconds float64 `json:"seconds"`
	Cause   string  `json:"cause"`
}

// Restart is one restart of a component or an add-on outside of its own step.
type Restart struct {
	Name string `json:"name"`
	// At is in seconds since the run's start.
	At     float64 `json:"at"`
	Reason string  `json:"reason"`
}

// Event is one thing that was seen or declared, or a count of those that are left out.
type Event struct {
	Stage string    `json:"stage"`
	Kind  EventKind `json:"kind"`
	// At is in seconds since the run's start.
	At      float64 `json:"at"`
	Seconds float64 `json:"seconds,omitempty"`
	Subject string  `json:"subject,omitempty"`
	Message string  `json:"message"`
}

// EventKind is what an event is about.
type EventKind string

// The kinds of event.
const (
	EventEffect EventKind = "effect"
	EventWrite  EventKind = "write"
	EventPod    EventKind = "pod"
	EventNode   EventKind = "node"
	EventGap    EventKind = "gap"
)

// EventKinds lists them in the order of the timeline's lanes.
func EventKinds() []EventKind {
	return []EventKind{EventEffect, EventWrite, EventPod, EventNode, EventGap}
}

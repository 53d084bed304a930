package compare

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/metrics"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

const baselineFormat = 2

// Baseline is the first answer to each question, which verify stores between its phases.
type Baseline struct {
	Format  int                       `json:"format"`
	Records map[string]observe.Record `json:"records"`
	Exposed metrics.ByComponent       `json:"metrics,omitempty"`
	// Listed holds the changes that are in the report.
	Listed map[string]bool `json:"listed"`
	// Drained says that a step has drained a node.
	Drained bool `json:"drained,omitempty"`

	key fields.Key
	// passes holds the results that passed at the last stage.
	passes map[resultName]pass
}

type resultName struct{ suite, name string }

type pass struct {
	askedAt string
	carried bool
}

// NewBaseline returns one without answers. key hides the credentials in it when it is stored.
func NewBaseline(key fields.Key) *Baseline {
	return &Baseline{Format: baselineFormat, Records: map[string]observe.Record{}, Listed: map[string]bool{}, key: key}
}

// Record returns what is remembered of a question.
func (b *Baseline) Record(key string) observe.Record { return b.Records[key] }

// Differs reports whether an answer is new, or not the baseline's.
func (b *Baseline) Differs(key string, now *observe.Stored) bool {
	before := b.Records[key].Stored
	return before == nil || len(observe.Differences(before, now, b.key)) > 0
}

// Metrics returns the baseline's.
func (b *Baseline) Metrics() metrics.ByComponent { return b.Exposed }

// IsListed reports whether a change is in the report.
func (b *Baseline) IsListed(subject, cause string) bool { return b.Listed[listing(subject, cause)] }

// PassedAt returns the stage that last asked a question, if its result has passed from there on.
func (b *Baseline) PassedAt(suite, name string) (stage string, sinceCarried bool) {
	last := b.passes[resultName{suite, name}]
	return last.askedAt, last.carried
}

// EndStage takes a stage's results once the history too has been judged.
func (b *Baseline) EndStage(stage report.Stage) {
	b.passes = make(map[resultName]pass, len(stage.Results))
	for _, r := range stage.Results {
		if r.Status == report.Passed {
			b.passes[resultName{r.Suite, r.Name}] = pass{cmp.Or(r.CarriedFrom, stage.ID), r.CarriedFrom != ""}
		}
	}
}

func listing(subject, cause string) string { return subject + " " + cause }

// Add takes in a stage that has been compared.
func (b *Baseline) Add(outcome Outcome) {
	maps.Copy(b.Records, outcome.records)
	maps.Copy(b.Listed, outcome.listed)
	if b.Drained = outcome.drained; b.Exposed == nil {
		b.Exposed = outcome.exposed
	}
}

// Save stores the baseline without its credentials.
func (b *Baseline) Save(path string, known *secrets.Set) error {
	stored := *b
	stored.Records, stored.Listed = maps.Clone(b.Records), map[string]bool{}
	maps.DeleteFunc(stored.Records, func(_ string, record observe.Record) bool { return record.Reference })
	for listed := range b.Listed {
		stored.Listed[known.Scrub(listed)] = true
	}
	for key, record := range stored.Records {
		if record.Stored != nil {
			record.Stored = &observe.Stored{Fields: b.key.HideCredentials(record.Stored.Fields, known), Unsteady: record.Stored.Unsteady}
			stored.Records[key] = record
		}
	}
	return textfile.SaveState(path, stored)
}

// Load reads what Save stored, in this or an earlier format.
func (b *Baseline) Load(path string) error {
	file := struct {
		*Baseline
		// Format 1 has these in place of Records. An empty refusal means that it could be restored.
		Answers  map[string]*observe.Stored `json:"answers"`
		Refusals map[string]string          `json:"refusals"`
	}{Baseline: b}
	if err := textfile.LoadState(path, &file); err != nil {
		return fmt.Errorf("reading the earlier phase's %s: %w", filepath.Base(path), err)
	}
	if b.Format < 1 || b.Format > baselineFormat {
		return fmt.Errorf("%s has format %d, and this skewwalk reads up to %d", path, b.Format, baselineFormat)
	}
	for key, stored := range file.Answers {
		if b.Records[key] = (observe.Record{State: observe.Skipped}); stored != nil && stored.Fields != nil {
			b.Records[key] = observe.Record{State: observe.Accepted, Stored: stored}
		}
	}
	for key, message := range file.Refusals {
		if b.Records[key] = (observe.Record{State: observe.Accepted}); message != "" {
			b.Records[key] = observe.Record{State: observe.Refused}
		}
	}
	b.Format = baselineFormat
	return nil
}

package bisect

import (
	"fmt"
	"io"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// Outcome is the answer of a search.
type Outcome struct {
	// Good and Bad are the closest releases on either side of the change.
	Good skew.Version `json:"good"`
	Bad  skew.Version `json:"bad"`
	// Failure is the result that was followed, as it failed at Bad.
	report.Failure
	// Untested lists the candidates between Good and Bad, all of them skipped.
	Untested []skew.Version `json:"untested"`
	Trials   []Trial        `json:"trials"`
}

// Trial is one run of a search.
type Trial struct {
	Version   skew.Version    `json:"version"`
	Judgement trial.Judgement `json:"judgement"`
	// Reason says why it was skipped.
	Reason string `json:"reason,omitempty"`
}

func (t Trial) String() string {
	return report.Plain(strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", t.Version, t.Judgement, t.Reason), ": "))
}

// Print writes the runs and the answer.
func (o Outcome) Print(w io.Writer) {
	var lines []string
	for _, tried := range o.Trials {
		lines = append(lines, "  "+tried.String())
	}
	where := ""
	if o.Step != string(skew.StepBaseline) {
		where = fmt.Sprintf(", after the %s step (%s)", o.Step, o.Stage)
	}
	lines = append(lines, "", fmt.Sprintf("%q fails at %s%s:", o.Name, o.Bad, where), textutil.Indent(textutil.Shorten(o.Message, 2000), "  "), "")

	first, last, newer, older := "bad", "good", o.Bad, o.Good
	if o.Good.Compare(o.Bad) > 0 {
		first, last, newer, older = "fixed", "bad", o.Good, o.Bad
	}
	if len(o.Untested) == 0 {
		lines = append(lines, fmt.Sprintf("The first %s release is %s. The last %s one is %s.", first, newer, last, older))
	} else {
		var untested []string
		for _, v := range o.Untested {
			untested = append(untested, v.String())
		}
		lines = append(lines, fmt.Sprintf("The first %s release is after %s and no later than %s. These could not be judged: %s.",
			first, older, newer, strings.Join(untested, ", ")))
	}
	if gap := newer.Patch - older.Patch - 1; newer.Minor != older.Minor || gap > len(o.Untested) {
		lines = append(lines, "Releases that were not among the candidates may lie between the two.")
	}
	_, _ = io.WriteString(w, report.Plain(strings.Join(lines, "\n")+"\n"))
}

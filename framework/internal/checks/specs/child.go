package specs

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
)

// Command is the hidden subcommand that calls RunChild.
const Command = "run-suite"

// doneMark begins the line that a child prints after each spec.
const doneMark = "spec finished: "

// job is the work of one child.
type job struct {
	Suite         string
	Names         []string
	Report        string
	Timeout       time.Duration
	FlakeAttempts int
}

// RunChild is a normal Ginkgo run of the specs that argument names, which begins
// when its standard input ends. Its answer is the JSON report, never its exit status.
func RunChild(suites []framework.Suite, argument string) error {
	var j job
	if err := json.Unmarshal([]byte(argument), &j); err != nil {
		return fmt.Errorf("reading the job: %w", err)
	}
	n := slices.IndexFunc(suites, func(s framework.Suite) bool { return s.Name == j.Suite })
	if n < 0 {
		return fmt.Errorf("this binary has no suite %s", j.Suite)
	}
	debug.SetGCPercent(300) // The process lasts seconds, and shares the processors with a cluster.
	suites[n].Define()
	ginkgo.ReportAfterEach(func(r ginkgo.SpecReport) {
		if slices.Contains(j.Names, catalog.NameOf(r)) {
			fmt.Printf("\n%s%s: %s %s\n", doneMark, r.State, j.Suite, catalog.NameOf(r))
		}
	})
	suite, reporter := types.NewDefaultSuiteConfig(), types.NewDefaultReporterConfig()
	for _, name := range j.Names {
		suite.FocusStrings = append(suite.FocusStrings, `^`+j.Suite+`\s+`+regexp.QuoteMeta(name)+`\s*$`)
	}
	suite.Timeout, suite.FlakeAttempts = j.Timeout, j.FlakeAttempts
	reporter.JSONReport, reporter.NoColor, reporter.Verbose, reporter.SilenceSkips = j.Report, true, true, true
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return fmt.Errorf("waiting for its turn: %w", err)
	}
	ginkgo.RunSpecs(unjudged{}, j.Suite, suite, reporter)
	return nil
}

type unjudged struct{}

func (unjudged) Fail() {}

package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
	"github.com/skewwalk/skewwalk/framework/internal/runner"
	"github.com/skewwalk/skewwalk/internal/exit"
)

// printer shows how a run has ended.
type printer struct {
	style       report.Style
	annotations bool
}

func printerFlags(cmd *cobra.Command) *printer {
	p := &printer{style: report.Style{Colour: progress.IsTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""}}
	cmd.Flags().BoolVarP(&p.style.Verbose, "verbose", "v", false, "print the whole grid, and shorten no list")
	cmd.Flags().BoolVar(&p.annotations, "annotations", os.Getenv("GITHUB_ACTIONS") == "true",
		"print failures and changes as GitHub's annotations, as is the default in GitHub Actions")
	return p
}

// conclude prints an outcome and returns its exit status.
func (p *printer) conclude(outcome runner.Outcome, err error) error {
	if outcome.Report != nil && err == nil {
		if p.annotations {
			outcome.Report.Annotate(os.Stdout, os.Getenv("GITHUB_WORKSPACE"))
		}
		say(os.Stdout, "\nReports and logs: %s\n", report.Plain(outcome.Dir))
	}
	if outcome.Kept != "" {
		say(os.Stdout, "%s\n", outcome.Kept)
	}
	if err != nil {
		return err
	}
	say(os.Stdout, "\n")
	outcome.Report.Print(os.Stdout, p.style)
	return exit.With(outcome.ExitCode)
}

package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/runner"
	"github.com/skewwalk/skewwalk/framework/internal/search/explain"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/exit"
)

func (a app) explainCmd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain DIR", Short: "Find out, by more walks, why an upgrade breaks something, and what to upgrade first", Args: cobra.ExactArgs(1),
		Long: "Find out, by more walks, why the run in DIR fails: the chart versions that pass, the component, the feature gates,\n" +
			"whether emulating the old minor avoids it, and the first later patch that passes.",
		Example: "  skewwalk explain _artifacts/latest",
	}
	output := formatFlag(cmd)
	parallel := cmd.Flags().Uint("parallel", 0, "run up to `N` walks side by side (default by the number of cores)")
	flags := &planFlags{cmd: cmd}
	flags.addSource()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A link such as _artifacts/latest moves on with the next run.
		dir, err := filepath.EvalSymlinks(args[0])
		if err != nil {
			return exit.Usagef("no run's folder: %w", err)
		}
		r, err := explainFolder(cmd.Context(), dir, int(*parallel), func() (*input.Prepared, error) {
			return a.prepareSaved(cmd.Context(), dir, flags)
		})
		if err != nil {
			return err
		}
		if output.isJSON() {
			return printJSON(os.Stdout, r.Explanation)
		}
		say(os.Stdout, "%s", r.Explained())
		return nil
	}
	return cmd
}

// explainFolder adds an explanation to the reports of a run.
func explainFolder(ctx context.Context, dir string, parallel int, prepare func() (*input.Prepared, error)) (*report.Report, error) {
	release, err := runner.Hold(dir)
	if err != nil {
		return nil, exit.Usage(err)
	}
	defer release()
	r, err := await.Interruptibly(ctx, func() (*report.Report, error) { return report.Read(dir) })
	if err != nil {
		return nil, exit.Usage(err)
	}
	if r.Count(report.Failed) == 0 {
		return nil, exit.Usagef("no result failed in %s, whose verdict is %q, so there is nothing to explain. "+
			"A change is a failure only in a run with --strict", dir, r.Outcome())
	}
	provider, _ := clusters.ProviderNamed(r.Provider)
	if !provider.Managed {
		return nil, exit.Usagef("%s is from a cluster that skewwalk did not start, so it cannot take those steps again", dir)
	}
	if err := errors.Join(report.CheckReplaceable(dir), report.Prepare(dir)); err != nil {
		return nil, exit.Usage(err)
	}
	if r.Explanation, err = explain.Run(ctx, r, dir, parallel, prepare); err != nil {
		return nil, err
	}
	return r, r.Write(dir)
}

func (a app) prepareSaved(ctx context.Context, dir string, flags *planFlags) (*input.Prepared, error) {
	flags.file = filepath.Join(dir, runner.PlanFile)
	request, err := a.completeRequest(ctx, input.Request{}, flags)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(request.Plan.Install, func(e plan.Entry) bool { return slices.Contains(e.Files, plan.Stdin) }) {
		request.Progress.Say("that run read manifests from the standard input: reading them from there again")
	}
	prepared, err := input.Prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	return prepared, prepared.FindEngine(ctx)
}

// runAndExplain keeps the run's exit status, unless it is interrupted.
func runAndExplain(ctx context.Context, prepared *input.Prepared) (runner.Outcome, error) {
	prepared.Plan.Explain = false // The saved plan repeats the walk alone.
	outcome, err := runner.Run(ctx, prepared)
	if err != nil || ctx.Err() != nil || outcome.Report.FirstFailure == nil {
		return outcome, err
	}
	defer prepared.Progress.Live("")
	prepared.Progress.Live("explaining the failure")
	explained, err := explainFolder(ctx, outcome.Dir, 0, func() (*input.Prepared, error) { return prepared, nil })
	switch {
	case ctx.Err() != nil:
		prepared.Progress.Say("interrupted before the failure was explained")
		outcome.ExitCode = exit.Interrupted
	case err != nil:
		prepared.Progress.Sayf("the failure could not be explained: %v", err)
	default:
		outcome.Report = explained
	}
	return outcome, nil
}

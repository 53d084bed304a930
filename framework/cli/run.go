package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/fixtures"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
	"github.com/skewwalk/skewwalk/framework/internal/runner"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/release"
)

// requestFlags defines the flags of run, and returns what reads them.
func (a app) requestFlags(cmd *cobra.Command) func() (input.Request, error) {
	flags := walkFlags(cmd)
	flags.tagged(groupRun)
	var request input.Request
	cmd.Flags().StringVar(&request.Out, "out", "", "write the reports into `DIR` (default a new folder under _artifacts/)")
	cmd.Flags().StringVar(&request.Until, "until", "", "stop after `STAGE`")
	cmd.Flags().BoolVar(&request.Keep, "keep", false, "leave the cluster running")
	return func() (input.Request, error) { return a.completeRequest(cmd.Context(), request, flags) }
}

func (a app) completeRequest(ctx context.Context, request input.Request, flags *planFlags) (_ input.Request, err error) {
	if request.Plan, err = flags.build(ctx, a.secrets); err != nil {
		return request, err
	}
	request.Secrets, request.Progress = a.secrets, progress.New(stderr, a.secrets.Scrub)
	request.Fixtures = input.Fixtures{Addons: fixtures.Addons(), AgentImage: fixtures.AgentImage, Images: fixtures.Images}
	request.Catalog, err = catalog.List(a.suites)
	return request, exit.Usage(err)
}

func (a app) runCmd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run", Short: "Walk a cluster through an upgrade, checking it after every step", Args: onlyFlags,
		Example: `  skewwalk run --newest -f deploy/
  skewwalk run --from 1.35 --to 1.36 --helm ./chart
  skewwalk run --newest --gitops clusters/staging
  skewwalk run --provider local --from 1.18.4 --label-filter 'daemonset && regression'`,
	}
	readRequest, printer := a.requestFlags(cmd), printerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request, err := readRequest()
		if err != nil {
			return err
		}
		prepared, err := input.Prepare(cmd.Context(), request)
		if err != nil {
			return err
		}
		if err := prepared.CheckRunnable(); err != nil {
			return err
		}
		if prepared.Plan.Explain {
			return printer.conclude(runAndExplain(cmd.Context(), prepared))
		}
		return printer.conclude(runner.Run(cmd.Context(), prepared))
	}
	return cmd
}

func (a app) planCmd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "plan", Short: "Print the stages that run would walk, and start nothing", Args: onlyFlags,
		Example: "  skewwalk plan --provider kind --from 1.31 --to 1.34 --nodes last -o json",
	}
	output, readRequest := formatFlag(cmd), a.requestFlags(cmd)
	printerFlags(cmd) // It takes every flag of run.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request, err := readRequest()
		if err != nil {
			return err
		}
		request.DryRun = true
		prepared, err := input.Prepare(cmd.Context(), request)
		if err != nil {
			return err
		}
		var unavailable *release.UnavailableError
		if err := prepared.Resolve(cmd.Context()); errors.As(err, &unavailable) {
			prepared.Progress.Sayf("no source here offers a release of %s, so minors are shown as written", unavailable.Version)
		} else if err != nil {
			return err
		}
		if err := prepared.Truncate(); err != nil {
			return err
		}
		if prepared.Unsupported != nil {
			prepared.Progress.Sayf("unsupported: %v", prepared.Unsupported)
		}
		if err := prepared.CheckRunnable(); err != nil {
			prepared.Progress.Sayf("run would refuse this: %v", err)
		}
		return printPlan(prepared, output)
	}
	return cmd
}

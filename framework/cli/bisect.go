package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/search/bisect"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
	"github.com/skewwalk/skewwalk/internal/exit"
)

type bisection struct {
	bisect.Request
	versions string
	run      input.Request
	// prepared is the bad end's plan, whose inputs and provider serve every candidate.
	prepared *input.Prepared
}

func (a app) bisectCmd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "bisect --good V --bad V", Short: "Find the release that broke, or fixed, a result", Args: onlyFlags,
		Long: "Find the release that broke a result or, if --good is the newer, fixed it.\nWith --from, each candidate is reached by a walk and the step is named too.",
		Example: `  skewwalk bisect --provider local --bad 1.17.5 --good 1.20.3 --label-filter 'daemonset && regression'
  skewwalk bisect --from 1.33.4 --bad 1.34.0 --good 1.34.3 -f deploy/`,
	}
	b := &bisection{}
	versionFlag(cmd, &b.Good, "good", "a release that passes")
	versionFlag(cmd, &b.Bad, "bad", "a release that fails")
	cmd.Flags().StringVar(&b.versions, "versions", "", "the candidates, as `V[,V...]` (default all that the source offers)")
	cmd.Flags().StringVar(&b.run.Out, "out", "", "write a folder for each candidate into `DIR` (default a new one under _artifacts/)")
	output, flags := formatFlag(cmd), walkFlags(cmd)
	cmd.Flags().Lookup("to").Hidden, cmd.Flags().Lookup("newest").Hidden = true, true
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cmd.Flags().Changed("to") || cmd.Flags().Changed("newest") {
			return exit.Usagef("bisect chooses the targets itself: leave --to and --newest out")
		}
		if b.run, err = a.completeRequest(cmd.Context(), b.run, flags); err != nil {
			return err
		}
		if err := b.prepare(cmd.Context()); err != nil {
			return err
		}
		outcome, err := bisect.Search(cmd.Context(), b.Request)
		if errors.Is(err, bisect.ErrEnds) {
			return exit.Usage(err)
		} else if err != nil {
			return err
		}
		if output.isJSON() {
			return printJSON(os.Stdout, outcome)
		}
		outcome.Print(os.Stdout)
		return nil
	}
	return cmd
}

func (b *bisection) prepare(ctx context.Context) (err error) {
	if b.Candidates, err = parseAll(b.versions, skew.Parse); err != nil {
		return exit.Usagef("--versions: %w", err)
	}
	if b.run.Out == "" {
		b.run.Out = filepath.Join("_artifacts", time.Now().Format("bisect-20060102-150405"))
	}
	first := b.run
	first.Plan.Newest = false
	if first.Plan.To = nil; first.Plan.From.IsZero() {
		first.Plan.From = b.Bad
	} else {
		first.Plan.To = []skew.Version{b.Bad}
	}
	if b.prepared, err = input.Prepare(ctx, first); err != nil {
		return err
	}
	if _, err := b.prepared.For(b.Good, ""); err != nil {
		return err
	}
	b.Run, b.Say = b.try, b.run.Progress.Say
	store, platform := b.prepared.Store, b.prepared.Platform()
	versions := []*skew.Version{&b.Good, &b.Bad}
	for n := range b.Candidates {
		versions = append(versions, &b.Candidates[n])
	}
	for _, v := range versions {
		if *v, err = store.Resolve(ctx, *v, platform); err != nil {
			return err
		}
	}
	for minor := min(b.Good.Minor, b.Bad.Minor); b.versions == "" && minor <= max(b.Good.Minor, b.Bad.Minor); minor++ {
		series := skew.Version{Minor: minor, Patch: skew.AnyPatch}
		offered, err := store.List(ctx, series, platform)
		if err != nil {
			b.Say(fmt.Sprintf("no release of %s is available", series))
		}
		b.Candidates = append(b.Candidates, offered...)
	}
	return nil
}

func (b *bisection) try(ctx context.Context, candidate skew.Version) (*report.Report, error) {
	prepared, err := b.prepared.For(candidate, filepath.Join(b.run.Out, candidate.String()))
	if err != nil {
		return nil, err
	}
	return trial.Run(ctx, prepared)
}

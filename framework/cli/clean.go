package cli

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/framework/internal/supervisor/runs"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/release"
)

func cleanCmd() *cobra.Command {
	return &cobra.Command{
		Use: "clean [RUN...]", Short: "Remove kept clusters and what killed runs left behind",
		Long:    "Remove kept clusters and what killed runs left behind: all, or those named.\nRuns in progress, reports and cached releases stay.",
		Example: "  skewwalk clean",
		RunE: func(cmd *cobra.Command, ids []string) error {
			cacheDir, err := release.CacheDir()
			if err != nil {
				return err
			}
			recorded, err := runs.List(cacheDir)
			if err != nil {
				return err
			}
			for _, id := range ids {
				if !slices.ContainsFunc(recorded, func(r runs.Run) bool { return r.ID == id }) {
					return exit.Usagef("there is no run %q; without a name, clean removes all that are left", id)
				}
			}
			if len(recorded) == 0 {
				say(os.Stdout, "Nothing to remove.\n")
			}
			var errs []error
			for _, run := range recorded {
				if len(ids) > 0 && !slices.Contains(ids, run.ID) {
					continue
				}
				if run.InProgress() {
					say(os.Stdout, "Left %s, which is in progress.\n", run.ID)
				} else if err := run.End(cmd.Context()); err != nil {
					errs = append(errs, err)
				} else {
					say(os.Stdout, "Removed %s.\n", run.ID)
				}
			}
			return errors.Join(errs...)
		},
	}
}

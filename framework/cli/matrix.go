package cli

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
	"github.com/skewwalk/skewwalk/framework/internal/input/matrix"
	"github.com/skewwalk/skewwalk/internal/exit"
)

func (a app) matrixCmd() *cobra.Command {
	var request matrix.Request
	cmd := &cobra.Command{
		Use: "matrix", Short: "Print a GitHub Actions matrix of legal walks", Args: cobra.NoArgs,
		Example: "  skewwalk matrix --from 1.35 --to 1.37 --provider local --topology single,ha",
		RunE: func(*cobra.Command, []string) error {
			all, err := catalog.List(a.suites)
			for _, filter := range request.LabelFilters {
				if err == nil {
					_, err = catalog.Select(all, catalog.Filter{Labels: filter})
				}
			}
			if err != nil {
				return exit.Usage(err)
			}
			jobs, err := matrix.Build(request)
			if err != nil {
				return exit.Usage(err)
			}
			warning := input.VersionWarning(request.To)
			if warning != "" {
				say(stderr, "warning: %s\n", warning)
			}
			return json.NewEncoder(os.Stdout).Encode(jobs) // On one line, as a step's output must be.
		},
	}
	versionFlag(cmd, &request.From, "from", "the oldest release")
	versionFlag(cmd, &request.To, "to", "the newest release")
	cmd.Flags().StringSliceVar(&request.Providers, "provider", nil, "`NAMES`: local, kind (default both)")
	cmd.Flags().StringSliceVar(&request.Topologies, "topology", nil, "`NAMES`: "+strings.Join(matrix.Topologies(), ", ")+" (default all)")
	cmd.Flags().StringArrayVar(&request.LabelFilters, "label-filter", nil, "a job for each `EXPR` (default one with every spec)")
	return cmd
}

// versionFlag defines a required flag that holds a version.
func versionFlag(cmd *cobra.Command, into *skew.Version, name, usage string) {
	cmd.Flags().Func(name, usage+", as `V`", func(text string) (err error) {
		*into, err = skew.Parse(text)
		return err
	})
	require(cmd, name)
}

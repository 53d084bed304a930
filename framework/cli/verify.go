package cli

import (
	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/walk"
)

func verifyCmd(suites []framework.Suite) *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify", Short: "Run the same checks around an upgrade that something else performs", Args: onlyFlags,
		Long: "Run the same checks around an upgrade that something else performs.\n" +
			"Each phase adds a stage to the report in --out. Later phases take their checks from the first,\nand the last removes what verify created.",
		Example: `  skewwalk verify --kubeconfig staging.yaml --phase before --out upgrade --watch-namespace shop
  skewwalk verify --kubeconfig staging.yaml --phase after --out upgrade`,
	}
	var phase walk.Phase
	var request walk.Request
	cmd.Flags().StringVar(&phase.Kubeconfig, "kubeconfig", "", "the cluster's kubeconfig `FILE`; there is no default")
	cmd.Flags().StringVar(&phase.Context, "context", "", "the context `NAME` (default the file's current one)")
	cmd.Flags().StringVar(&phase.Name, "phase", "", "`PHASE`: before, during (any number of times) or after")
	cmd.Flags().StringVar(&request.Out, "out", "", "the report's `DIR`, the same in every phase")
	require(cmd, "kubeconfig", "phase", "out")
	flags := checkFlags(cmd)
	flags.complete("phase", walk.PhaseBefore, walk.PhaseDuring, walk.PhaseAfter)
	flags.list("watch-namespace", "NAME", "check what a namespace already holds, read-only", func(p *plan.Plan) *plan.List[string] { return &p.Verify.WatchNamespaces })
	flags.text("agent-image", "IMAGE", "the agent's image, for suites; the cluster must be able to pull it", func(p *plan.Plan) *string { return &p.Verify.AgentImage })
	flags.toggle("disruptive", "also run the specs that change shared objects", func(p *plan.Plan) *bool { return &p.Verify.Disruptive })
	flags.binariesFlag()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request, err := completeRequest(request, flags, suites)
		if err != nil {
			return err
		}
		return conclude(walk.Verify(cmd.Context(), request, phase))
	}
	return cmd
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = cmd.MarkFlagRequired(name) // The flag exists.
	}
}

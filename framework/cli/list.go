package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/framework/internal/checks/specs"
	"github.com/skewwalk/skewwalk/internal/exit"
)

func listCmd(suites []framework.Suite) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List specs and their labels", Args: cobra.NoArgs,
		Example: "  skewwalk list --label-filter 'regression && !disruptive'",
	}
	flags, output := &planFlags{cmd: cmd}, formatFlag(cmd)
	flags.selectionFlags()
	cmd.RunE = func(*cobra.Command, []string) error {
		p, err := flags.build()
		if err != nil {
			return err
		}
		all, err := specs.List(suites)
		if err != nil {
			return exit.Usage(err)
		}
		selected, err := specs.Select(all, specs.Filter{Labels: p.LabelFilter, Focus: p.Focus, Skip: p.Skip})
		if err != nil {
			return exit.Usage(err)
		}
		if output.isJSON() {
			return printJSON(os.Stdout, struct {
				Specs  []specs.Spec `json:"specs"`
				Labels []string     `json:"labels"`
			}{selected, specs.Labels(all)})
		}
		for _, spec := range selected {
			say(os.Stdout, "%s [%s]\n", spec.Name, strings.Join(spec.Labels, ", "))
		}
		say(os.Stdout, "\nSpecs: %d. Labels: %s\n", len(selected), strings.Join(specs.Labels(all), ", "))
		return nil
	}
	return cmd
}

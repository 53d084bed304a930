package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skewwalk/skewwalk/framework/internal/input/snapshot"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/kube"
)

func snapshotCmd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "snapshot", Short: "Copy a cluster's objects, read-only, for run --snapshot", Args: cobra.NoArgs,
		Example: `  skewwalk snapshot --kubeconfig prod.yaml --out prod/
  skewwalk run --snapshot prod/ --to 1.34`,
	}
	var request snapshot.Request
	var kubeconfig string
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "the cluster's kubeconfig `FILE`; there is no default")
	cmd.Flags().StringVar(&request.Context, "context", "", "the context `NAME` (default the file's current one)")
	cmd.Flags().StringSliceVarP(&request.Namespaces, "namespace", "n", nil, "copy only the namespace `NAME`, and what belongs to none")
	cmd.Flags().StringVar(&request.Out, "out", "", "a new or empty `DIR`")
	require(cmd, "kubeconfig", "out")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range request.Namespaces {
			if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
				return exit.Usagef("the namespace %q: %s", name, problems[0])
			}
		}
		config, err := kube.LoadContext(kubeconfig, request.Context)
		if err == nil {
			request.Context = config.CurrentContext
			request.Config, err = kube.ConfigOf(config)
		}
		if err != nil {
			return exit.Usagef("the kubeconfig %s: %w", kubeconfig, err)
		}
		progress.New(os.Stderr).Sayf("cluster: %s, context %s", request.Config.Host, request.Context)
		index, err := snapshot.Take(cmd.Context(), request)
		if err == nil {
			printSnapshot(index, request.Out)
		}
		return err
	}
	return cmd
}

func printSnapshot(index *snapshot.Index, dir string) {
	for _, unread := range index.Unread {
		say(os.Stdout, "%s\n", report.Plain(fmt.Sprintf("Not copied: %s (%s)", unread.What, unread.Reason)))
	}
	objects := 0
	for _, file := range index.Files {
		objects += file.Objects
	}
	say(os.Stdout, "%s\n", report.Plain(fmt.Sprintf("Copied %d objects and %d nodes of Kubernetes %s to %s. It holds no Secret's value, but ConfigMaps, "+
		"environment variables and custom resources are copied as they are: review it before you share it.", objects, len(index.Nodes), index.Version, dir)))
}

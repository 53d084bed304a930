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

func (a app) snapshotCmd() *cobra.Command {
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
	cmd.Flags().BoolVar(&request.KeepValues, "keep-values", false, "also copy the values outside Secrets that look like credentials")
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
		progress.New(stderr, a.secrets.Scrub).Sayf("cluster: %s, context %s", request.Config.Host, request.Context)
		request.Secrets = a.secrets
		index, err := snapshot.Take(cmd.Context(), request)
		if err == nil {
			printSnapshot(index, request)
		}
		return err
	}
	return cmd
}

func printSnapshot(index *snapshot.Index, request snapshot.Request) {
	for _, unread := range index.Unread {
		say(os.Stdout, "%s\n", report.Plain(fmt.Sprintf("Not copied: %s (%s)", unread.What, unread.Reason)))
	}
	objects := 0
	for _, file := range index.Files {
		objects += file.Objects
	}
	what := "Values of Secrets, and values that look like credentials, were replaced with placeholders in %d places. " +
		"ConfigMaps, environment variables and custom resources are otherwise as they were.\n"
	if request.KeepValues {
		what = "Values of Secrets were replaced with placeholders in %d places. " +
			"Any other credential in ConfigMaps, environment variables and custom resources was kept: review it before you share it.\n"
	}
	say(os.Stdout, "Copied %d objects and %d nodes of Kubernetes %s to %s. Its Secrets have keys and no values.\n",
		objects, len(index.Nodes), report.Plain(index.Version), report.Plain(request.Out))
	say(os.Stdout, what, index.Replaced)
}

package cli

import (
	"cmp"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/release"
)

// version is set by the linker in release builds.
var version string

func versionCmd() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print how this binary was built", Args: cobra.NoArgs, Example: "  skewwalk version",
		Run: func(*cobra.Command, []string) {
			info, known := debug.ReadBuildInfo()
			if !known {
				info = &debug.BuildInfo{}
			}
			say(os.Stdout, "skewwalk %s, %s, %s\nKubernetes 1.%d to 1.%d\n",
				cmp.Or(version, info.Main.Version, "(devel)"), runtime.Version(), release.Host(), skew.OldestMinor, skew.NewestMinor)
			for _, dependency := range info.Deps {
				switch dependency.Path {
				case "sigs.k8s.io/kind", "sigs.k8s.io/kwok", "go.etcd.io/etcd/server/v3", "k8s.io/client-go", "github.com/onsi/ginkgo/v2":
					say(os.Stdout, "%s %s\n", dependency.Path, dependency.Version)
				}
			}
		},
	}
}

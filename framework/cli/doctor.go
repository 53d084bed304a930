package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/clusters/kind"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/runs"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/release"
)

const (
	gibibyte = 1 << 30
	// engineMemory is what three nodes with the add-ons need.
	engineMemory = 4 * gibibyte
	doctorLimit  = 90 * time.Second
)

// sampleMinor is what doctor asks the sources and the registry for.
var sampleMinor = skew.Version{Minor: skew.NewestMinor, Patch: skew.AnyPatch}

func (a app) doctorCmd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Say what this machine can run, and what it lacks", Args: cobra.NoArgs,
		Long:    "Say what this machine can run, and what it lacks. Exits 3 if no release is available.",
		Example: "  skewwalk doctor --binaries conda",
	}
	flags := &planFlags{cmd: cmd}
	flags.tagged(groupBinaries, groupImage)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p, err := flags.build(cmd.Context(), a.secrets)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), doctorLimit)
		defer cancel()
		haveReleases, err := a.diagnoseReleases(ctx, p.Binaries)
		if err != nil {
			return err
		}
		haveKind := a.diagnoseKind(ctx, p.NodeImage)
		switch {
		case !haveReleases:
			return errors.New("no provider can run: no release is cached and no source works")
		case haveKind:
			say(os.Stdout, "\nBoth providers can run; auto takes kind.\n")
		default:
			say(os.Stdout, "\nThe local provider can run; kind cannot.\n")
		}
		return nil
	}
	return cmd
}

func (a app) finding(subject, detail string, problem error) bool {
	mark := "ok"
	if problem != nil {
		mark, detail = "no", problem.Error()
	}
	say(os.Stdout, "%s  %-20s %s\n", mark, subject, strings.ReplaceAll(report.Plain(a.secrets.Scrub(detail)), "\n", "\n"+strings.Repeat(" ", 25)))
	return problem == nil
}

func (a app) diagnoseReleases(ctx context.Context, binaries string) (bool, error) {
	cacheDir, err := release.CacheDir()
	if err != nil {
		return false, err
	}
	store, err := release.NewStore(cacheDir, binaries, nil)
	if err != nil {
		return false, exit.Usage(err)
	}
	if !a.finding("cache", cacheDir, report.Prepare(cacheDir)) {
		return false, nil
	}
	cached := store.Cached(release.Host())
	a.finding("cached releases", fmt.Sprint(cached), nil)
	if left, err := runs.List(cacheDir); err != nil || len(left) > 0 {
		a.finding("other runs", fmt.Sprintf("%d kept, killed or in progress; see skewwalk clean", len(left)), err)
	}
	usable := len(cached) > 0
	for _, diagnosis := range store.Diagnose(ctx, sampleMinor, release.Host()) {
		usable = a.finding("source "+diagnosis.Source, "answers", diagnosis.Problem) || usable
	}
	return usable, nil
}

func (a app) diagnoseKind(ctx context.Context, nodeImage string) bool {
	cacheDir, _ := release.CacheDir() // diagnoseReleases has found it.
	engine, err := kind.TryEngine(ctx, cacheDir)
	if !a.finding("container engine", engine.Name+", "+engine.Arch, err) {
		return false
	}
	memory := fmt.Sprintf("%.1f GiB", float64(engine.MemoryBytes)/gibibyte)
	if engine.MemoryBytes < engineMemory {
		err = fmt.Errorf("%s; give it %d GiB for a cluster of three nodes", memory, engineMemory/gibibyte)
	}
	a.finding("engine's memory", memory, err)
	return a.finding("node image", nodeImage, kind.CheckNodeImage(ctx, kind.Options{NodeImage: nodeImage, Engine: engine}, sampleMinor))
}

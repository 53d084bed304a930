package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/release"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// clusterConfig fetches all that the walk will need, so that nothing is found
// missing half-way.
func (s *session) clusterConfig(ctx context.Context) (supervisor.Config, error) {
	config := supervisor.Config{
		Run: s.run, Label: s.run.ID, StateDir: s.folder.state(), StepTimeout: s.Plan.StepTimeout,
		DrainTimeout: cmp.Or(s.Plan.DrainTimeout, s.Plan.Capabilities().DrainTimeout),
		AgentImages: map[string]string{
			addon.OldRelease: s.Fixtures.AgentImage(addon.OldRelease), addon.NewRelease: s.Fixtures.AgentImage(addon.NewRelease),
		},
		Cluster: clusters.Config{
			Name: s.run.ClusterName(), Dir: filepath.Join(s.run.Dir, "cluster"), LogDir: s.folder.logs(), CacheDir: s.CacheDir,
			Topology: s.Plan.Route(false).Topology, Start: s.Stages[0].State, Tuning: s.Plan.Tuning,
			Audit: s.keepsAuditLog(),
		},
	}
	programs := release.ControlPlanePrograms()
	if s.Plan.Capabilities().NeedsEngine {
		programs = release.NodePrograms()
		agent, err := s.agentBinary(ctx)
		if err != nil {
			return config, err
		}
		config.Kind, config.Cluster.Images = &s.Kind, s.Fixtures.Images(agent)
	}
	var err error
	if config.Cluster.Releases, err = s.fetch(ctx, s.versions(skew.Components()...), s.Platform(), programs...); err != nil {
		return config, err
	}
	return config, errors.Join(s.fetchKubectl(ctx, s.versions(skew.APIServer)), os.Mkdir(config.Cluster.Dir, 0o700))
}

// versions returns each version that the components have at any stage.
func (s *session) versions(components ...skew.Component) []skew.Version {
	var versions []skew.Version
	for _, stage := range s.Stages {
		for _, instance := range stage.State.Of(components...) {
			if !slices.Contains(versions, instance.Version) {
				versions = append(versions, instance.Version)
			}
		}
	}
	return versions
}

func (s *session) fetch(ctx context.Context, versions []skew.Version, platform release.Platform, programs ...string) (map[skew.Version]string, error) {
	var mu sync.Mutex
	dirs := map[skew.Version]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	for _, version := range versions {
		group.Go(func() error {
			dir, err := s.Store.Get(ctx, release.Request{Version: version, Platform: platform, Programs: programs})
			mu.Lock()
			defer mu.Unlock()
			dirs[version] = dir
			return err
		})
	}
	return dirs, group.Wait()
}

func (s *session) fetchKubectl(ctx context.Context, versions []skew.Version) (err error) {
	if s.Plan.RunsCommands() {
		s.kubectl, err = s.fetch(ctx, versions, release.Host(), "kubectl")
	}
	return err
}

// agentBinary returns a build of this program that the nodes can run: itself,
// the one that an archive ships beside it, or one compiled from a checkout.
func (s *session) agentBinary(ctx context.Context) (string, error) {
	self, err := os.Executable()
	platform := s.Platform()
	if err != nil || platform == release.Host() {
		return self, err
	}
	beside := filepath.Join(filepath.Dir(self), "skewwalk-"+platform.String())
	if _, err := os.Stat(beside); err == nil {
		return beside, nil
	}
	info, known := debug.ReadBuildInfo()
	if !known {
		return "", fmt.Errorf("the nodes need a %s build of this program at %s", platform, beside)
	}
	s.Progress.Sayf("compiling the agent for %s", platform)
	built := filepath.Join(s.run.Dir, "agent")
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", built, info.Path)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Arch)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the nodes need a %s build of this program: put one at %s, or run from a checkout with Go installed (%w: %s)",
			platform, beside, err, textutil.LastLines(string(out), 3))
	}
	return built, nil
}

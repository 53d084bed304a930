package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
)

const kubernetesModule = "k8s.io/kubernetes"

// gomod compiles a release from its Go module, which the toolchain checks
// against the checksum database.
type gomod struct{}

func (gomod) name() string { return "gomod" }

func (gomod) usable() error {
	if _, err := exec.LookPath("go"); err != nil {
		return errors.New("go is not on PATH")
	}
	return nil
}

func goTool(ctx context.Context, dir string, p Platform, args ...string) ([]byte, error) {
	env := []string{"GOWORK=off", "GOFLAGS=-mod=mod -buildvcs=false", "CGO_ENABLED=0", "GOOS=" + p.OS, "GOARCH=" + p.Arch}
	return runTool(ctx, dir, env, "go", args...)
}

func (gomod) list(ctx context.Context, _ skew.Version, p Platform) ([]skew.Version, error) {
	out, err := goTool(ctx, os.TempDir(), p, "list", "-m", "-versions", kubernetesModule)
	if err != nil {
		return nil, err
	}
	var found []skew.Version
	for _, word := range strings.Fields(string(out)) {
		if v, err := skew.Parse(word); err == nil {
			found = append(found, v)
		}
	}
	return found, nil
}

func (gomod) fetch(ctx context.Context, r Request, dir string, say Progress) error {
	say(fmt.Sprintf("compiling Kubernetes %s from its Go module, once: 10 minutes or more on two cores, some GB in Go's caches, and %s",
		r.Version, r.cost()))
	work := filepath.Join(dir, "module")
	if err := os.Mkdir(work, 0o755); err != nil {
		return err
	}
	goMod := filepath.Join(work, "go.mod")
	if err := os.WriteFile(goMod, []byte("module release\n"), 0o644); err != nil {
		return err
	}
	out, err := goTool(ctx, work, r.Platform, "list", "-m", "-json", kubernetesModule+"@"+r.Version.Tag())
	if err != nil {
		return err
	}
	var module struct{ GoMod string }
	if err := json.Unmarshal(out, &module); err != nil {
		return fmt.Errorf("reading go list's answer: %w", err)
	}
	upstream, err := os.ReadFile(module.GoMod)
	if err != nil {
		return err
	}
	generated, err := wrapperModule(upstream, r.Version)
	if err != nil {
		return err
	}
	if err := os.WriteFile(goMod, generated, 0o644); err != nil {
		return err
	}
	for n, program := range r.Programs {
		doing := fmt.Sprintf("compiling %s %s (%d of %d)", program, r.Version, n+1, len(r.Programs))
		say(doing)
		stop := await.Remind(say, doing)
		_, err := goTool(ctx, work, r.Platform, "build", "-o", filepath.Join(dir, program),
			"-ldflags", versionFlags(r.Version), kubernetesModule+"/cmd/"+program)
		stop()
		if err != nil {
			return err
		}
	}
	return nil
}

// wrapperModule returns a go.mod that can depend on Kubernetes. Upstream points
// its staging modules at folders that the published module lacks, so each is
// replaced with its own release; upstream's other replacements are kept.
func wrapperModule(upstream []byte, v skew.Version) ([]byte, error) {
	parsed, err := modfile.Parse("go.mod", upstream, nil)
	if err != nil {
		return nil, fmt.Errorf("reading the go.mod of %s: %w", kubernetesModule, err)
	}
	wrapper := &modfile.File{}
	errs := []error{wrapper.AddModuleStmt("release"), wrapper.AddRequire(kubernetesModule, v.Tag())}
	if parsed.Go != nil {
		errs = append(errs, wrapper.AddGoStmt(parsed.Go.Version))
	}
	for _, setting := range parsed.Godebug {
		errs = append(errs, wrapper.AddGodebug(setting.Key, setting.Value))
	}
	for _, replace := range parsed.Replace {
		to := replace.New
		if to.Version == "" {
			to.Path, to.Version = replace.Old.Path, "v0"+strings.TrimPrefix(v.Tag(), "v1")
		}
		errs = append(errs, wrapper.AddReplace(replace.Old.Path, "", to.Path, to.Version))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return wrapper.Format()
}

func versionFlags(v skew.Version) string {
	flags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]d", pkg, v.Tag(), v.Minor)
	}
	return flags
}

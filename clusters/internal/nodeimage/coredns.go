package nodeimage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

const coreDNSModule = "github.com/coredns/coredns@v1.14.7"

// coreDNSPlugins are those of kubeadm's Corefile. The full set would bring in
// several cloud providers' libraries and take many minutes to compile.
var coreDNSPlugins = []string{"cache", "errors", "forward", "health", "kubernetes", "loadbalance", "loop", "metrics", "ready", "reload"}

func compileCoreDNS(ctx context.Context, dir, arch string) (string, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	module, err := downloadModule(ctx, dir, coreDNSModule)
	if err != nil {
		return "", err
	}
	upstream, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	var linked []*debug.Module
	if info, ok := debug.ReadBuildInfo(); ok {
		linked = info.Deps
	}
	goMod, err := coreDNSGoMod(upstream, linked)
	if err != nil {
		return "", err
	}
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), goMod, 0o644),
		os.WriteFile(filepath.Join(dir, "main.go"), []byte(coreDNSMain()), 0o644),
	); err != nil {
		return "", err
	}
	program := filepath.Join(dir, "coredns")
	_, err = runGo(ctx, dir, []string{"GOOS=linux", "GOARCH=" + arch}, "build", "-ldflags=-s -w", "-o", program, ".")
	return program, err
}

// coreDNSGoMod asks for the versions that this program was linked with wherever
// CoreDNS uses the same module, so that Go's build cache already holds client-go.
func coreDNSGoMod(upstream []byte, linked []*debug.Module) ([]byte, error) {
	parsed, err := modfile.ParseLax("go.mod", upstream, nil)
	if err != nil {
		return nil, fmt.Errorf("reading the go.mod of CoreDNS: %w", err)
	}
	used := map[string]bool{}
	for _, required := range parsed.Require {
		used[required.Mod.Path] = true
	}
	// Without a go line, the toolchain would fetch the go.mod of every module in the unpruned graph.
	text := fmt.Appendf(nil, "module nodedns\n\ngo %s\n\nrequire %s\n", parsed.Go.Version, strings.Replace(coreDNSModule, "@", " ", 1))
	for _, module := range linked {
		if used[module.Path] && module.Replace == nil {
			text = fmt.Appendf(text, "require %s %s\n", module.Path, module.Version)
		}
	}
	return text, nil
}

func coreDNSMain() string {
	path, _, _ := strings.Cut(coreDNSModule, "@")
	source := fmt.Sprintf("package main\n\nimport %q\n", path+"/coremain")
	for _, plugin := range coreDNSPlugins {
		source += fmt.Sprintf("import _ %q\n", path+"/plugin/"+plugin)
	}
	return source + "\nfunc main() { coremain.Run() }\n"
}

// downloadModule returns the folder of a module given as PATH@VERSION.
func downloadModule(ctx context.Context, dir, module string) (string, error) {
	out, err := runGo(ctx, dir, nil, "mod", "download", "-json", module)
	if err != nil {
		return "", err
	}
	var answer struct{ Dir string }
	if err := json.Unmarshal(out, &answer); err != nil {
		return "", fmt.Errorf("reading where %s was downloaded to: %w", module, err)
	}
	return answer.Dir, nil
}

func runGo(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	env = append(env, "GOWORK=off", "GOFLAGS=-mod=mod -buildvcs=false", "CGO_ENABLED=0")
	if err := process.Run(ctx, process.Spec{Path: "go", Args: args, Dir: dir, Env: env, Output: &stdout, Errors: &stderr}); err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, textutil.Indent(textutil.LastLines(stdout.String()+stderr.String(), 12), "    "))
	}
	return stdout.Bytes(), nil
}

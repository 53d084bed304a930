package nodeimage

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/skewwalk/skewwalk/clusters/internal/ociimage"
	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// program is one that the image needs and Debian does not have in a fitting release.
type program struct {
	name, module string
	// dir is its folder in the image.
	dir string
	// entry is the package that has the function start. Packages are relative to the module.
	entry, start string
	plugins      []string
	// commands are main packages, built as they are in place of an entry. Some
	// may come from the companion module.
	commands  []string
	companion string
	// family is the prefix of the modules that are released together with it.
	family string
}

var programs = []program{
	{
		name: "coredns", dir: ProgramsDir, module: "github.com/coredns/coredns@v1.14.7", family: "github.com/coredns/",
		entry: "coremain", start: "Run()",
		// Those of kubeadm's Corefile. The full set would bring in several cloud
		// providers' libraries and take many minutes to compile.
		plugins: []string{"cache", "errors", "forward", "health", "kubernetes", "loadbalance", "loop", "metrics", "ready", "reload"},
	},
	// Only 3.6 takes both the flags of kubeadm up to 1.33 and those from 1.36 on.
	{
		name: "etcd", dir: ProgramsDir, module: "go.etcd.io/etcd/server/v3@v3.6.17", family: "go.etcd.io/",
		entry: "etcdmain", start: "Main(os.Args)",
	},
	// Debian has only containerd 1, which the kubelet is to refuse from 1.38. These
	// are the releases of kind's own image. Its entrypoint switches to the
	// fuse-overlayfs snapshotter on many rootless engines.
	{
		name: "containerd", dir: "/usr/local/bin", module: "github.com/containerd/containerd/v2@v2.3.4", family: "github.com/containerd/",
		companion: "github.com/containerd/fuse-overlayfs-snapshotter/v2@v2.1.7",
		commands: []string{
			"github.com/containerd/containerd/v2/cmd/containerd",
			"github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2",
			"github.com/containerd/containerd/v2/cmd/ctr",
			"github.com/containerd/fuse-overlayfs-snapshotter/v2/cmd/containerd-fuse-overlayfs-grpc",
		},
	},
}

// compile works in dir, and returns the binaries as files of the image.
func (p program) compile(ctx context.Context, dir, arch string) (ociimage.Files, error) {
	if err := p.writeModule(ctx, dir); err != nil {
		return nil, err
	}
	packages := p.commands
	if p.entry != "" {
		packages = []string{"./" + p.name}
	}
	// The tags leave out snapshotters that kind never chooses.
	args := append([]string{"build", "-ldflags=-s -w", "-tags=no_btrfs,no_devmapper,no_zfs", "-o", "bin/"}, packages...)
	if _, err := runGo(ctx, dir, []string{"GOOS=linux", "GOARCH=" + arch}, args...); err != nil {
		return nil, err
	}
	var files ociimage.Files
	for _, pkg := range packages {
		name := path.Base(pkg)
		files = append(files, ociimage.File{Path: p.dir + "/" + name, Mode: 0o755, Source: filepath.Join(dir, "bin", name)})
	}
	return files, nil
}

func (p program) writeModule(ctx context.Context, dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, p.name), 0o755); err != nil {
		return err
	}
	module, err := downloadModule(ctx, dir, p.module)
	if err != nil {
		return err
	}
	upstream, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return err
	}
	var linked []*debug.Module
	if info, ok := debug.ReadBuildInfo(); ok {
		linked = info.Deps
	}
	goMod, err := p.goMod(upstream, linked)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), goMod, 0o644); err != nil || p.entry == "" {
		return err
	}
	return os.WriteFile(filepath.Join(dir, p.name, "main.go"), []byte(p.main()), 0o644)
}

// goMod asks for the versions that skewwalk was linked with wherever the program
// uses the same module, so that Go's build cache already holds client-go and gRPC.
func (p program) goMod(upstream []byte, linked []*debug.Module) ([]byte, error) {
	parsed, err := modfile.ParseLax("go.mod", upstream, nil)
	if err != nil {
		return nil, fmt.Errorf("reading the go.mod of %s: %w", p.name, err)
	}
	used := map[string]bool{}
	for _, required := range parsed.Require {
		used[required.Mod.Path] = true
	}
	// Without a go line, the toolchain would fetch the go.mod of every module in the unpruned graph.
	text := fmt.Appendf(nil, "module node\n\ngo %s\n\nrequire %s\n", parsed.Go.Version, strings.Replace(p.module, "@", " ", 1))
	if p.companion != "" {
		text = fmt.Appendf(text, "require %s\n", strings.Replace(p.companion, "@", " ", 1))
	}
	for _, module := range linked {
		if used[module.Path] && module.Replace == nil && !strings.HasPrefix(module.Path, p.family) {
			text = fmt.Appendf(text, "require %s %s\n", module.Path, module.Version)
		}
	}
	return text, nil
}

func (p program) main() string {
	root, _, _ := strings.Cut(p.module, "@")
	source := fmt.Sprintf("package main\n\nimport \"os\"\nimport %q\n", root+"/"+p.entry)
	for _, plugin := range p.plugins {
		source += fmt.Sprintf("import _ %q\n", root+"/plugin/"+plugin)
	}
	return source + fmt.Sprintf("\nfunc main() { %s.%s; os.Exit(0) }\n", p.entry, p.start)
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
	env = append(env, "GOWORK=off", "GOFLAGS=-mod=mod -buildvcs=false", "CGO_ENABLED=0", "GOGC=400")
	if err := process.Run(ctx, process.Spec{Path: "go", Args: args, Dir: dir, Env: env, Output: &stdout, Errors: &stderr}); err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, textutil.Indent(textutil.LastLines(stdout.String()+stderr.String(), 12), "    "))
	}
	return stdout.Bytes(), nil
}

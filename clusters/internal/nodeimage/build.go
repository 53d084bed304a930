package nodeimage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/skewwalk/skewwalk/clusters/internal/ociimage"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// BuiltRepository is the name of every built image, without its tag.
const BuiltRepository = "localhost/skewwalk-node"

const debianSuite = "trixie"

var debianOptions = []string{
	"--variant=essential",
	"--include=systemd,systemd-sysv,runc,containernetworking-plugins,catatonit,fuse-overlayfs," +
		"iptables,nftables,conntrack,iproute2,procps,mount,kmod,mawk,curl,ca-certificates",
	"--dpkgopt=force-unsafe-io",
	"--dpkgopt=path-exclude=/usr/share/man/*",
	"--dpkgopt=path-exclude=/usr/share/locale/*",
	// No Debian service is wanted, nor the building machine's identity.
	`--customize-hook=rm -rf "$1"/etc/systemd/system/*.wants "$1"/etc/hostname "$1"/etc/resolv.conf`,
}

// builtName is derived from the recipe, so a changed recipe is built afresh.
func builtName(arch string) string {
	recipe := fmt.Sprint(arch, debianSuite, debianOptions, kindModule, kindFiles, ownFiles, programs)
	return fmt.Sprintf("%s:%.6x", BuiltRepository, sha256.Sum256([]byte(recipe)))
}

func (r Request) checkBuild(ctx context.Context) error {
	if r.Engine.HasImage(ctx, builtName(r.Arch)) {
		return nil
	}
	return r.checkTools()
}

func (r Request) checkTools() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != r.Arch {
		return fmt.Errorf("a node image for linux/%s cannot be built on %s/%s", r.Arch, runtime.GOOS, runtime.GOARCH)
	}
	var missing []string
	for _, tool := range []string{"go", "mmdebstrap"} {
		if _, err := exec.LookPath(tool); err != nil {
			missing = append(missing, tool)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("building a node image needs %s on PATH", strings.Join(missing, " and "))
	}
	return nil
}

func build(ctx context.Context, r Request, cacheDir string, say Progress) error {
	if r.Engine.HasImage(ctx, builtName(r.Arch)) {
		return nil
	}
	if err := r.checkTools(); err != nil {
		return err
	}
	if err := os.MkdirAll(cacheDir, 0o755); err != nil {
		return err
	}
	work := filepath.Join(cacheDir, "node-image")
	lock := flock.New(work + ".lock")
	say("building the node image, once: about 4 minutes on two idle cores, and 360 MB in the engine")
	defer await.Remind(say.text, "building the node image")()
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another run's build of the node image: %w", err)
	}
	defer func() { _ = lock.Unlock() }()
	if r.Engine.HasImage(ctx, builtName(r.Arch)) {
		return nil
	}

	if err := os.RemoveAll(work); err != nil { // A killed build leaves it behind.
		return err
	}
	if err := os.Mkdir(work, 0o755); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	archive, err := writeArchive(ctx, work, r.Arch, say)
	if err != nil {
		return fmt.Errorf("building the node image: %w", err)
	}
	say("node image: loading it into %s", r.Engine)
	return r.Engine.Run(ctx, "load", "--input", archive)
}

func writeArchive(ctx context.Context, work, arch string, say Progress) (string, error) {
	debian := filepath.Join(work, "debian.tar")
	var additions ociimage.Files
	group, ctx := errgroup.WithContext(ctx)
	say("node image: installing Debian %s", debianSuite)
	group.Go(func() error { return bootstrapDebian(ctx, debian) })
	group.Go(func() error {
		fromKind, err := readKindFiles(ctx, work)
		if err != nil {
			return err
		}
		additions = append(fromKind, ownFiles...)
		for n, p := range programs {
			say("node image: compiling %s (%d of %d)", p.name, n+1, len(programs))
			binaries, err := p.compile(ctx, filepath.Join(work, p.name), arch)
			if err != nil {
				return fmt.Errorf("compiling %s: %w", p.name, err)
			}
			additions = append(additions, binaries...)
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return "", err
	}
	archive := filepath.Join(work, "image.tar")
	return archive, ociimage.WriteArchive(archive, ociimage.Image{
		Name:   builtName(arch),
		Arch:   arch,
		Layers: []ociimage.Layer{ociimage.TarFile(debian), additions},
		Config: ociimage.Config{
			Entrypoint: []string{"/usr/local/bin/entrypoint", "/sbin/init"},
			Env:        []string{"container=docker", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
			StopSignal: "SIGRTMIN+3",
		},
	})
}

func bootstrapDebian(ctx context.Context, target string) error {
	var output bytes.Buffer
	args := append([]string{debianSuite, target}, debianOptions...)
	child, err := process.Start(process.Spec{Path: "mmdebstrap", Args: args, Output: &output})
	if err != nil {
		return err
	}
	select {
	case <-child.Done():
	case <-ctx.Done():
		child.Stop(15 * time.Second) // It has mounts to undo.
		return context.Cause(ctx)
	}
	if err := child.Err(); err != nil {
		return fmt.Errorf("mmdebstrap: %w\n%s", err, textutil.Indent(textutil.LastLines(output.String(), 12), "    "))
	}
	return nil
}

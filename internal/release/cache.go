// Package release fetches Kubernetes binaries and keeps them in a checked cache.
package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

// CacheDir returns the folder for everything that skewwalk keeps between runs.
func CacheDir() (string, error) {
	if dir := os.Getenv("SKEWWALK_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a cache folder (set SKEWWALK_CACHE to name one): %w", err)
	}
	return filepath.Join(dir, "skewwalk"), nil
}

// Platform is what a binary is built for, in Go's names.
type Platform struct{ OS, Arch string }

// Host is this machine's platform.
func Host() Platform { return Platform{runtime.GOOS, runtime.GOARCH} }

func (p Platform) String() string { return p.OS + "-" + p.Arch }

// Request names the programs wanted from one release.
type Request struct {
	Version  skew.Version
	Platform Platform
	Programs []string
}

// programMegabytes is the mean size of a recent release's programs.
const programMegabytes = 75

func (r Request) cost() string {
	return fmt.Sprintf("about %d MB in the cache", len(r.Programs)*programMegabytes)
}

// ControlPlanePrograms are what a cluster with simulated nodes runs.
func ControlPlanePrograms() []string {
	return []string{string(skew.APIServer), string(skew.ControllerManager), string(skew.Scheduler)}
}

// NodePrograms are what a cluster with real nodes runs.
func NodePrograms() []string {
	return append(ControlPlanePrograms(), string(skew.Kubelet), string(skew.Proxy), "kubeadm", "kubectl")
}

// receipt is written after its program is in place, and so marks it as whole.
// The checksum guards against damage on disk, which CRC-32C finds at the speed
// of reading. Sources check authenticity before a program gets here.
type receipt struct {
	Source string `json:"source"`
	Size   int64  `json:"size"`
	CRC32C uint32 `json:"crc32c"`
}

type cache struct{ root string }

func (c cache) dir(v skew.Version, p Platform) string {
	return filepath.Join(c.root, "releases", v.String(), p.String())
}

// versions lists the releases that hold a program for the platform.
func (c cache) versions(p Platform, program string) []skew.Version {
	entries, _ := os.ReadDir(filepath.Join(c.root, "releases")) // No folder, no versions.
	var found []skew.Version
	for _, entry := range entries {
		v, err := skew.Parse(entry.Name())
		if err != nil {
			continue
		}
		if _, err := os.Stat(receiptPath(c.dir(v, p), program)); err == nil {
			found = append(found, v)
		}
	}
	return found
}

func receiptPath(dir, program string) string { return filepath.Join(dir, "."+program+".json") }

// missing returns the programs that are absent or damaged.
func (c cache) missing(r Request) []string {
	dir := c.dir(r.Version, r.Platform)
	return slices.DeleteFunc(slices.Clone(r.Programs), func(program string) bool {
		var want receipt
		data, err := os.ReadFile(receiptPath(dir, program))
		if err != nil || json.Unmarshal(data, &want) != nil {
			return false
		}
		got, err := measure(filepath.Join(dir, program), want.Source)
		return err == nil && got == want
	})
}

func measure(path, source string) (receipt, error) {
	file, err := os.Open(path)
	if err != nil {
		return receipt{}, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || info.Mode()&0o100 == 0 {
		return receipt{}, errors.Join(err, fmt.Errorf("%s is not executable", path))
	}
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.Copy(sum, file)
	return receipt{source, size, sum.Sum32()}, err
}

// lock makes one run fetch a release while the others wait for it.
func (c cache) lock(ctx context.Context, r Request, waiting func()) (unlock func(), err error) {
	dir := c.dir(r.Version, r.Platform)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(dir + ".lock")
	locked, err := lock.TryLock()
	if err == nil && !locked {
		waiting()
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// fill fetches into a staging folder and moves each program in only after the
// source has delivered and checked them all. The caller holds the lock.
func (c cache) fill(ctx context.Context, from source, r Request, say Progress) error {
	dir := c.dir(r.Version, r.Platform)
	staging := dir + ".staging"
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o755)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	if err := from.fetch(ctx, r, staging, say); err != nil {
		return err
	}
	for _, program := range r.Programs {
		if err := checkVersion(ctx, staging, program, r); err != nil {
			return err
		}
	}
	for _, program := range r.Programs {
		measured, err := measure(filepath.Join(staging, program), from.name())
		if err != nil {
			return err
		}
		data, err := json.Marshal(measured)
		if err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(staging, program), filepath.Join(dir, program)); err != nil {
			return err
		}
		if err := os.WriteFile(receiptPath(dir, program), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/release"
)

// releaseFolder returns the folder that holds a real release's programs.
func releaseFolder(t testing.TB, version skew.Version, programs ...string) string {
	t.Helper()
	cacheDir, err := release.CacheDir()
	must(t, err)
	store, err := release.NewStore(cacheDir, os.Getenv("SKEWWALK_BINARIES"), nil)
	must(t, err)
	dir, err := store.Get(t.Context(), release.Request{Version: version, Platform: release.Host(), Programs: programs})
	must(t, err)
	return dir
}

func kubectlOf(t testing.TB) string {
	t.Helper()
	return filepath.Join(releaseFolder(t, skew.MustParse("1.34.3"), "kubectl"), "kubectl")
}

// withKubectl is for exec entries that run kubectl: skewwalk gives one only to commands, and the machine may have none.
func (i *invocation) withKubectl() *invocation {
	i.t.Helper()
	return i.withEnv("PATH=" + filepath.Dir(kubectlOf(i.t)) + string(os.PathListSeparator) + os.Getenv("PATH"))
}

package release

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

func TestABrokenDownloadNeverEntersTheCache(t *testing.T) {
	program := func(serve func(http.ResponseWriter)) fault {
		return func(w http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, ".sha256") {
				return false
			}
			serve(w)
			return true
		}
	}
	for want, broken := range map[string]fault{
		"SHA-256 checksum": program(func(w http.ResponseWriter) { _, _ = fmt.Fprint(w, script("v1.34.3"), "# changed") }),
		"404":              program(func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) }),
		"unexpected EOF": program(func(w http.ResponseWriter) {
			w.Header().Set("Content-Length", "1000")
			_, _ = fmt.Fprint(w, "#!/bin")
		}),
		"neither a version nor a checksum": func(http.ResponseWriter, *http.Request) bool { return true },
		"is 1.33.0, not 1.34.3": func(w http.ResponseWriter, r *http.Request) bool {
			body := script("v1.33.0")
			if strings.HasSuffix(r.URL.Path, ".sha256") {
				body = fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
			}
			_, _ = fmt.Fprint(w, body)
			return true
		},
	} {
		m := newMirror(t, broken)
		_, err := m.store(t, "official").Get(t.Context(), servers("1.34.3"))
		wantError(t, err, want)
		left, _ := filepath.Glob(filepath.Join(m.cacheDir, "releases", "*", "*", "*"))
		if !errors.As(err, new(*UnavailableError)) || len(left) > 0 {
			t.Errorf("%s: the error is a %T, and the cache holds %v", want, err, left)
		}
	}
}

func TestADamagedProgramIsFetchedAgain(t *testing.T) {
	for name, damage := range map[string]func(dir string) error{
		"one byte": func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "kube-scheduler"), []byte(script("v1.34.4")), 0o755)
		},
		"its mode":    func(dir string) error { return os.Chmod(filepath.Join(dir, "kube-scheduler"), 0o644) },
		"the file":    func(dir string) error { return os.Remove(filepath.Join(dir, "kube-scheduler")) },
		"its receipt": func(dir string) error { return os.Truncate(receiptPath(dir, "kube-scheduler"), 5) },
	} {
		m := newMirror(t, nil)
		s := m.store(t, "official")
		must(t, damage(wantRelease(t, s, servers("1.34.3"))))
		if wantRelease(t, s, servers("1.34.3")); m.downloads.Load() != 3 {
			t.Errorf("%s: %d downloads, want 2 and then 1", name, m.downloads.Load())
		}
	}
}

func TestRunsAtOnceFetchEachReleaseOnce(t *testing.T) {
	m := newMirror(t, nil)
	var runs sync.WaitGroup
	for n := range 24 {
		s := m.store(t, "official")
		runs.Go(func() { wantRelease(t, s, servers(fmt.Sprintf("1.34.%d", n%8))) })
	}
	if runs.Wait(); m.downloads.Load() != 16 {
		t.Errorf("%d downloads of 16 programs", m.downloads.Load())
	}
}

func TestAnInterruptedDownloadIsNotCalledUnavailable(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := newMirror(t, func(_ http.ResponseWriter, r *http.Request) bool {
		cancel()
		<-r.Context().Done()
		return true
	})
	if _, err := m.store(t, "official").Get(ctx, servers("1.34.3")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestResolveOnlineAndOffline(t *testing.T) {
	m := newMirror(t, nil)
	s := m.store(t, "official")
	wantResolved := func(p Platform, want string) {
		t.Helper()
		if got, err := s.Resolve(t.Context(), skew.MustParse("1.34"), p); err != nil || got.String() != want {
			t.Errorf("1.34 is %s (%v), want %s", got, err, want)
		}
	}
	wantResolved(linux, "1.34.10")
	_, err := s.Resolve(t.Context(), skew.MustParse("1.99"), linux)
	wantError(t, err, "404")
	wantRelease(t, s, servers("1.34.3"))

	m.Close()
	must(t, os.RemoveAll(filepath.Join(m.cacheDir, "listings")))
	wantResolved(Host(), "1.34.3")
	wantRelease(t, s, servers("1.34.3"))
	_, err = s.Get(t.Context(), servers("1.34.4"))
	wantError(t, err, "official: ")
}

func TestFolders(t *testing.T) {
	m, root := newMirror(t, nil), t.TempDir()
	install(t, root, "v1.35.0-alpha.1", servers("1.35").Programs...)
	install(t, filepath.Join(root, "v1.34.3"), "v1.34.3", servers("1.34").Programs...)
	install(t, filepath.Join(root, "1.33.4"), "v1.33.3", servers("1.33").Programs...)
	s := m.store(t, root)

	own, err := s.Resolve(t.Context(), skew.MustParse("1.35"), Host())
	must(t, err)
	wantRelease(t, s, servers(own.String()))
	wantRelease(t, s, servers("1.34.3"))
	_, err = s.Get(t.Context(), servers("1.33.4"))
	wantError(t, err, "is 1.33.3, not 1.33.4")
	if cached := s.Cached(Host()); len(cached) > 0 {
		t.Errorf("a user's build entered the cache: %v", cached)
	}
	_, err = NewStore(m.cacheDir, filepath.Join(root, "absent"), nil)
	wantError(t, err, "use auto, official")
}

func TestAnIncompleteOwnBuildIsNotSwappedForAnother(t *testing.T) {
	m, root := newMirror(t, nil), t.TempDir()
	install(t, root, "v1.34.3", "kube-scheduler")
	s := m.store(t, root+",official")
	_, err := s.Get(t.Context(), servers("1.34.3"))
	wantError(t, err, "it has no kube-apiserver")

	wantRelease(t, s, servers("1.33.4"))
	wantRelease(t, s, Request{Version: skew.MustParse("1.34.3"), Platform: Host(), Programs: []string{"kubectl"}})
}

func TestWrapperModule(t *testing.T) {
	got, err := wrapperModule([]byte(`module k8s.io/kubernetes
go 1.24.0
godebug default=go1.24
replace k8s.io/api => ./staging/src/k8s.io/api
replace example.com/a => example.com/b v1.2.3
`), skew.MustParse("1.35.0-rc.1"))
	must(t, err)
	for _, want := range []string{
		"k8s.io/kubernetes v1.35.0-rc.1", "go 1.24.0", "default=go1.24",
		"k8s.io/api => k8s.io/api v0.35.0-rc.1", "example.com/a => example.com/b v1.2.3",
	} {
		if !strings.Contains(string(got), want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

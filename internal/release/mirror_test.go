package release

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

func script(tag string) string { return "#!/bin/sh\necho Kubernetes " + tag + "\n" }

func servers(version string) Request {
	return Request{Version: skew.MustParse(version), Platform: Host(), Programs: []string{"kube-apiserver", "kube-scheduler"}}
}

// mirror is the official site on loopback, with shell scripts as programs.
type mirror struct {
	*httptest.Server
	cacheDir  string
	downloads atomic.Int32
}

// fault answers a request for kube-scheduler, or for its checksum, if it returns true.
type fault func(w http.ResponseWriter, r *http.Request) bool

func newMirror(t *testing.T, broken fault) *mirror {
	t.Helper()
	m := &mirror{cacheDir: t.TempDir()}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := script(strings.Split(r.URL.Path, "/")[1])
		switch name := path.Base(r.URL.Path); {
		case broken != nil && strings.HasPrefix(name, "kube-scheduler") && broken(w, r):
			return
		case name == "stable-1.34.txt":
			body = "v1.34.10\n"
		case name == "stable.txt":
			body = "v1.35.2\n"
		case strings.HasSuffix(name, ".txt"):
			w.WriteHeader(http.StatusNotFound)
		case strings.HasSuffix(name, ".sha256"):
			body = fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
		default:
			m.downloads.Add(1)
		}
		_, _ = w.Write([]byte(body))
	}))
	t.Cleanup(m.Close)
	t.Setenv("SKEWWALK_RELEASE_URL", m.URL)
	return m
}

func (m *mirror) store(t *testing.T, binaries string) *Store {
	t.Helper()
	s, err := NewStore(m.cacheDir, binaries, nil)
	must(t, err)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

// wantRelease gets a release and checks every program's content.
func wantRelease(t *testing.T, s *Store, r Request) string {
	t.Helper()
	dir, err := s.Get(t.Context(), r)
	if err != nil {
		t.Error(err)
		return ""
	}
	for _, program := range r.Programs {
		if data, err := os.ReadFile(filepath.Join(dir, program)); string(data) != script(r.Version.Tag()) {
			t.Errorf("%s holds %q (%v)", program, data, err)
		}
	}
	return dir
}

func install(t *testing.T, dir, tag string, programs ...string) {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o755))
	for _, program := range programs {
		must(t, os.WriteFile(filepath.Join(dir, program), []byte(script(tag)), 0o755))
	}
}

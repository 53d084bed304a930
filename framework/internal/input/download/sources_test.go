package download

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/internal/charttest"
)

func TestTheLongestPrefixWins(t *testing.T) {
	s := &Sources{Mirrors: []Mirror{{"https://host.invalid/team", "/team"}, {"https://host.invalid/team/app.git", "/app"}, {"oci://ghcr.invalid", "oci://near"}}}
	for url, want := range map[string]string{
		"https://host.invalid/team/app": "/app", "git@host.invalid:team/app.git": "/app", "ssh://git@host.invalid:22/team/other.git": "/team/other.git",
		"https://me:pw@host.invalid/team/x/": "/team/x", "oci://ghcr.invalid/a/b": "oci://near/a/b",
		"https://host.invalid/team/a.yaml?ref=v1": "/team/a.yaml", "oci://ghcr.invalid/a?token=x&ref=v1": "oci://near/a?ref=v1",
		"https://host.invalid/teams": "", "https://host.invalid/team/../../etc": "", "oci://ghcr.invalid:5000/a": "", "oci://ghcr.invalid.evil/a": "",
	} {
		if got := s.Locate(url); got != cmp.Or(want, url) {
			t.Errorf("%s is read at %s, want %q", url, got, want)
		}
	}
}

func TestARepositoryIsFetchedOnceAndThenReadOffline(t *testing.T) {
	work, served, cache := t.TempDir(), t.TempDir(), t.TempDir()
	script := exec.Command("sh", "-ec", `git init -q; commit() { echo "$1" >file; git add .; git -c user.name=a -c user.email=a@b commit -qm "$1"; git tag "$1"; }
		ln -s /etc/passwd out; ln -s file in; commit v1.0.0; commit v1.1.0; commit v2.0.0; git clone -q --bare . "$0/app.git"`, served)
	script.Dir = work
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	program, _ := exec.LookPath("git")
	server := httptest.NewServer(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + served, "GIT_HTTP_EXPORT_ALL=1"}})
	for _, offline := range []bool{false, true} {
		s := &Sources{CacheDir: cache, Offline: offline}
		for revision, want := range map[string]string{"": "v2.0.0\n", "v1.0.0": "v1.0.0\n", "1.x": "v1.1.0\n"} {
			dir, err := s.Git(t.Context(), server.URL+"/app.git", revision)
			got, _ := os.ReadFile(filepath.Join(dir, "in"))
			if _, outErr := os.Lstat(filepath.Join(dir, "out")); err != nil || string(got) != want || outErr == nil {
				t.Errorf("offline %t, %q: %q, %v; the link that leads out gives %v", offline, revision, got, err, outErr)
			}
		}
		server.Close()
		if _, err := s.Git(t.Context(), server.URL+"/other.git", ""); !errors.Is(err, ErrUnreachable) {
			t.Errorf("offline %t: %v", offline, err)
		}
	}
}

func TestARepositorysCredentialsStayWithTheirHost(t *testing.T) {
	git := charttest.Git(t, charttest.Files{"file": "text"}.Write(t))
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("the second server got credentials with %s", r.URL)
		}
		git.ServeHTTP(w, r)
	}))
	defer other.Close()
	own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		moved, isMoved := strings.CutPrefix(r.URL.RequestURI(), "/moved")
		switch _, password, _ := r.BasicAuth(); {
		case password != charttest.Password:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case isMoved:
			http.Redirect(w, r, other.URL+moved, http.StatusTemporaryRedirect)
		default:
			git.ServeHTTP(w, r)
		}
	}))
	defer own.Close()
	s := &Sources{CacheDir: t.TempDir(), Mirrors: []Mirror{{own.URL + "/mirrored", other.URL}}}
	for path, isFetched := range map[string]bool{"": true, "/mirrored": true, "/moved": false} {
		dir, err := s.Git(t.Context(), strings.Replace(own.URL, "//", "//me:"+charttest.Password+"@", 1)+path+"/repository.git", "")
		if (err == nil) != isFetched || strings.Contains(fmt.Sprintf("%s %v", dir, err), charttest.Password) {
			t.Errorf("%q: got %s, %v", path, dir, err)
		}
	}
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "credential."+own.URL+".helper")
	t.Setenv("GIT_CONFIG_VALUE_0", "!f() { echo username=me; echo password="+charttest.Password+"; }; f")
	for _, path := range []string{"", "/moved"} {
		if _, err := (&Sources{CacheDir: t.TempDir()}).Git(t.Context(), own.URL+path+"/repository.git", ""); err != nil && path == "" {
			t.Errorf("with a credential helper: %v", err)
		}
	}
	if found, _ := exec.Command("grep", "-r", charttest.Password, s.CacheDir).CombinedOutput(); len(found) > 0 {
		t.Errorf("the cache holds the password: %s", found)
	}
}

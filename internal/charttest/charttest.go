// Package charttest serves charts and Git repositories on loopback, for tests.
package charttest

import (
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	ociserver "github.com/google/go-containerregistry/pkg/registry"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/registry"
	"helm.sh/helm/v4/pkg/repo/v1"
)

// Files is a folder's texts by their paths.
type Files map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// LinkTo is the text of a file that is written as a symbolic link.
func LinkTo(target string) string { return linkMark + target }

const linkMark = "\x00link "

// Write puts the files into a new folder.
func (f Files) Write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		if target, isLink := strings.CutPrefix(text, linkMark); isLink {
			must(t, os.Symlink(target, filepath.Join(dir, name)))
		} else {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		}
	}
	return dir
}

// Chart has one ConfigMap, named after its release, with the chart's version and the value "mode".
func Chart(name, version string) Files {
	return Files{
		"Chart.yaml":  "{apiVersion: v2, name: " + name + ", version: " + version + "}",
		"values.yaml": "mode: plain",
		"templates/settings.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-{{ .Chart.Name }}"}
data: {version: "{{ .Chart.Version }}", mode: "{{ .Values.mode }}"}`,
	}
}

// Server holds the same charts in two ways.
type Server struct {
	// Repository is an http:// URL, and Registry an oci:// one.
	Repository, Registry string
	// Private is Repository for the user "me" with Password.
	Private string
}

// Password opens Server.Private.
const Password = "open-sesame"

// Serve serves the charts until the test ends.
func Serve(t testing.TB, charts ...Files) Server {
	t.Helper()
	dir, mux := t.TempDir(), http.NewServeMux()
	files := http.FileServer(http.Dir(dir))
	mux.Handle("/v2/", ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0))))
	mux.Handle("/charts/", http.StripPrefix("/charts", files))
	mux.HandleFunc("/private/", func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if password != Password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/private", files).ServeHTTP(w, r)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	host := strings.TrimPrefix(server.URL, "http://")
	client, err := registry.NewClient(registry.ClientOptPlainHTTP(), registry.ClientOptBasicAuthAllHosts("test", "test"))
	must(t, err)
	for _, c := range charts {
		chart, err := loader.Load(c.Write(t))
		must(t, err)
		path, err := chartutil.Save(chart, dir)
		must(t, err)
		data, err := os.ReadFile(path)
		must(t, err)
		_, err = client.Push(data, host+"/charts/"+chart.Name()+":"+chart.Metadata.Version)
		must(t, err)
	}
	index, err := repo.IndexDirectory(dir, "")
	must(t, err)
	must(t, index.WriteFile(filepath.Join(dir, "index.yaml"), 0o644))
	return Server{Repository: server.URL + "/charts", Registry: "oci://" + host + "/charts", Private: server.URL + "/private"}
}

// Git serves a folder's files, as one commit, at the path /repository.git.
func Git(t testing.TB, dir string) http.Handler {
	t.Helper()
	served := t.TempDir()
	script := exec.CommandContext(t.Context(), "sh", "-ec", `export GIT_DIR="$0/repository.git"; git init -q --bare; export GIT_WORK_TREE=.
		git add .; git -c user.name=a -c user.email=a@b commit -qm first`, served)
	script.Dir = dir
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	program, err := exec.LookPath("git")
	must(t, err)
	return &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + served, "GIT_HTTP_EXPORT_ALL=1"}}
}

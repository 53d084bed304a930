package chart

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/internal/charttest"
)

var basic = base64.StdEncoding.EncodeToString([]byte("me:" + charttest.Password))

func hasCredentials(text string) bool {
	return strings.Contains(text, basic) || strings.Contains(text, charttest.Password)
}

// stranger is a server that must be asked, and must get no credentials.
func stranger(t *testing.T, handler http.Handler) string {
	t.Helper()
	var asked atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Store(true); hasCredentials(fmt.Sprint(r.URL, r.Header)) {
			t.Errorf("the second server got credentials with %s: %v", r.URL, r.Header)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		if server.Close(); !asked.Load() {
			t.Error("the second server was not asked")
		}
	})
	return server.URL
}

// owner is a server that answers only with the credentials, in a header or in the query.
func owner(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !hasCredentials(r.URL.RawQuery + r.Header.Get("Authorization")) {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func redirectTo(other string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other+r.URL.Path, http.StatusTemporaryRedirect)
	}
}

func indexOf(archive string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "{apiVersion: v1, entries: {shop: [{apiVersion: v2, name: shop, version: 1.0.0, urls: [%q]}]}}", archive)
	}
}

// logIn is "helm repo add" and "helm registry login".
func logIn(t *testing.T, server string, passToAll bool) {
	t.Helper()
	home := charttest.Files{
		"repositories.yaml": fmt.Sprintf("repositories: [{name: mine, url: %q, username: me, password: %s, pass_credentials_all: %t}]",
			server, charttest.Password, passToAll),
		"registry/config.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, download.Host(server), basic),
	}.Write(t)
	for _, name := range []string{"HELM_CONFIG_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, home)
	}
}

func checkCache(t *testing.T, dir string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); hasCredentials(path + string(data)) {
			t.Errorf("%s holds credentials", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func withUser(address string) string {
	return strings.Replace(address, "//", "//me:"+charttest.Password+"@", 1)
}

func TestAChartsCredentialsStayWithTheirHost(t *testing.T) {
	charts, err := url.Parse(strings.TrimSuffix(charttest.Serve(t, charttest.Chart("shop", "1.0.0")).Repository, "/charts"))
	if err != nil {
		t.Fatal(err)
	}
	const archive, token = "/charts/shop-1.0.0.tgz", "?token=" + charttest.Password
	oci := func(server string) string { return strings.Replace(server, "http", "oci", 1) }
	elsewhere := func(other string) http.HandlerFunc { return indexOf(other + archive) }
	noScheme := func(other string) http.HandlerFunc { return indexOf(strings.TrimPrefix(other, "http:") + archive) }
	inRepository := func(own string) Reference { return Reference{Chart: "shop", Repository: own + "/charts"} }
	inURL := func(own string) Reference { return inRepository(withUser(own)) }
	inQuery := func(own string) Reference { return Reference{Chart: "shop", Repository: own + "/charts" + token} }
	inRegistry := func(own string) Reference { return Reference{Chart: oci(own) + "/charts/shop"} }
	whole := func(own, other string) download.Mirror { return download.Mirror{Prefix: own, Target: other} }
	for name, c := range map[string]struct {
		answer    func(other string) http.HandlerFunc
		ref       func(own string) Reference
		mirror    func(own, other string) download.Mirror
		passToAll bool
	}{
		"an index names another server":  {answer: elsewhere, ref: inRepository},
		"the same, with them in the URL": {answer: elsewhere, ref: inURL},
		"the same, without a scheme":     {answer: noScheme, ref: inQuery},
		"a redirect":                     {answer: redirectTo, ref: inRepository},
		"a redirect, from a URL's":       {answer: redirectTo, ref: inURL},
		"a redirect, from a query's":     {answer: redirectTo, ref: inQuery},
		"a registry's redirect":          {answer: redirectTo, ref: inRegistry},
		"a mirror":                       {answer: elsewhere, ref: inRepository, mirror: whole, passToAll: true},
		"a mirror, from a URL's":         {answer: elsewhere, ref: inURL, mirror: whole},
		"a mirror, from a query's":       {answer: elsewhere, ref: inQuery, mirror: whole},
		"a registry's mirror": {answer: elsewhere, ref: inRegistry, mirror: func(own, other string) download.Mirror {
			return whole(oci(own), oci(other))
		}},
		"a mirror of the archives alone": {
			answer: func(string) http.HandlerFunc { return indexOf("https://files.invalid" + archive) }, ref: inRepository, passToAll: true,
			mirror: func(_, other string) download.Mirror { return whole("https://files.invalid", other) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			other := stranger(t, httputil.NewSingleHostReverseProxy(charts))
			own := owner(t, c.answer(other))
			logIn(t, own, c.passToAll)
			sources := &download.Sources{CacheDir: t.TempDir()}
			if c.mirror != nil {
				sources.Mirrors = []download.Mirror{c.mirror(own, other)}
			}
			if _, err := new(Loader).Load(download.With(t.Context(), sources), c.ref(own)); err != nil {
				t.Error(err)
			}
			checkCache(t, sources.CacheDir)
		})
	}
}

func TestARepositorysOwnTLSSettingsAreUsed(t *testing.T) {
	charts, err := url.Parse(charttest.Serve(t, charttest.Chart("shop", "1.0.0")).Private)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(charts))
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	authority := filepath.Join(charttest.Files{"ca.pem": certificate}.Write(t), "ca.pem")
	for setting, trusted := range map[string]bool{"": false, "caFile: " + authority: true, "insecure_skip_tls_verify: true": true} {
		list := fmt.Sprintf("repositories: [{name: mine, url: %q, username: me, password: %s, %s}]", server.URL, charttest.Password, setting)
		t.Setenv("HELM_CONFIG_HOME", charttest.Files{"repositories.yaml": list}.Write(t))
		if _, err := new(Loader).Load(t.Context(), Reference{Chart: "mine/shop"}); (err == nil) != trusted {
			t.Errorf("with %q: got %v", setting, err)
		}
	}
}

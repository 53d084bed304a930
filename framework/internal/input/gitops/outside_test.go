package gitops

import (
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
	"github.com/skewwalk/skewwalk/internal/charttest"
)

// readingCase is a repository that takes a marked file from the folder MARKED.
type readingCase struct {
	// asks is the object that names the repository, whose URL is REPOSITORY.
	asks  string
	files files
}

func readingCases() map[string]readingCase {
	const theirs = "sourceRef: {kind: GitRepository, name: theirs}"
	link := charttest.LinkTo
	flux := kustomization("a", "path: app, "+theirs)
	argo := func(options string) string {
		return application("a", "source: {repoURL: 'REPOSITORY', path: app, "+options+"}")
	}
	built := func(text string) files {
		return files{"app/kustomization.yaml": text, "app/own.yaml": configMap("a", "")}
	}
	chartWith := func(name, text string) files {
		f := withChart(files{}, "app")
		f[name] = text
		return f
	}
	release := func(options string) string {
		return helmRelease("a", "chart: {spec: {chart: app, "+theirs+", "+options+"}}")
	}
	const dependent = "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: own, version: 0.1.0, repository: 'file://%s'}]}"
	inflated := func(options string) files {
		return withChart(built("helmCharts: [{name: own, "+options+"}]"), "app/charts/own")
	}
	plus := func(f files, name, text string) files { f[name] = text; return f }
	return map[string]readingCase{
		"a resource":             {flux, built("resources: [MARKED/object.yaml]")},
		"a base":                 {flux, built("resources: [MARKED/base]")},
		"a linked base":          {flux, plus(built("resources: [base]"), "app/base", link("MARKED/base"))},
		"a generator's file":     {flux, built("configMapGenerator: [{name: a, files: [MARKED/values.yaml]}]")},
		"a patch":                {flux, built("{resources: [own.yaml], patches: [{path: MARKED/object.yaml}]}")},
		"a linked path":          {flux, files{"app": link("MARKED/base")}},
		"a linked manifest":      {flux, files{"app/a.yaml": link("MARKED/object.yaml")}},
		"a component":            {kustomization("a", "path: app, components: [MARKED/component], "+theirs), built("resources: [own.yaml]")},
		"helmCharts' values":     {flux, inflated("valuesFile: MARKED/values.yaml")},
		"helmCharts' linked one": {flux, plus(inflated("valuesFile: v.yaml"), "app/v.yaml", link("MARKED/values.yaml"))},
		"helmCharts' home":       {flux, built("{helmGlobals: {chartHome: MARKED}, helmCharts: [{name: own}]}")},
		"a remote base": {
			kustomization("a", "path: uses"), plus(built("resources: [base]"), "app/base", link("MARKED/base")),
		},
		"an artifact": {
			kustomization("a", "path: app, sourceRef: {kind: ExternalArtifact, name: a}") +
				object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "g", `spec: {
				sources: [{alias: r, kind: GitRepository, name: theirs}], artifacts: [{name: a, copy: [{from: "@r/app/**", to: "@artifact/app/"}]}]}`),
			files{"app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": link("MARKED/object.yaml")},
		},
		"a linked chart":    {release(""), files{"app": link("MARKED/own")}},
		"a link in a chart": {release(""), chartWith("app/templates/a.yaml", link("MARKED/object.yaml"))},
		"a link behind a link": {
			release(""), plus(chartWith("app/templates/more", link("../../more")), "more/a.yaml", link("MARKED/object.yaml")),
		},
		"a dependency":          {release(""), chartWith("app/Chart.yaml", fmt.Sprintf(dependent, "MARKED/own"))},
		"a linked dependency":   {release(""), plus(chartWith("app/Chart.yaml", fmt.Sprintf(dependent, "../dep")), "dep", link("MARKED/own"))},
		"valuesFiles":           {release("valuesFiles: [app/v.yaml]"), chartWith("app/v.yaml", link("MARKED/values.yaml"))},
		"valuesFiles elsewhere": {release("valuesFiles: [v/v.yaml]"), chartWith("v/v.yaml", link("MARKED/values.yaml"))},
		"Argo CD's path":        {argo(""), files{"app": link("MARKED/base")}},
		"Argo CD's directory":   {argo(""), files{"app/a.yaml": link("MARKED/object.yaml")}},
		"Argo CD's component":   {argo("kustomize: {components: [MARKED/component]}"), built("resources: [own.yaml]")},
		"Argo CD's overrides":   {argo(""), plus(built("resources: [own.yaml]"), "app/.argocd-source.yaml", link("MARKED/source.yaml"))},
		"valueFiles":            {argo("helm: {valueFiles: [../v/v.yaml]}"), chartWith("v/v.yaml", link("MARKED/values.yaml"))},
		"a pattern of values":   {argo("helm: {valueFiles: ['../v/*.yaml']}"), chartWith("v/v.yaml", link("MARKED/values.yaml"))},
		"fileParameters":        {argo("helm: {fileParameters: [{name: mode, path: ../v/word}]}"), chartWith("v/word", link("MARKED/word"))},
		"a Jsonnet import":      {argo(""), files{"app/a.jsonnet": "import 'MARKED/object.json'"}},
		"a linked Jsonnet file": {argo(""), files{"app/a.jsonnet": link("MARKED/object.json")}},
		"a Jsonnet library": {
			argo("directory: {jsonnet: {libs: [v/lib]}}"), files{"app/a.jsonnet": "import 'object.json'", "v/lib": link("MARKED")},
		},
		"a git generator": {
			object("argoproj.io/v1alpha1", "ApplicationSet", "s", `spec: {generators: [{git: {repoURL: 'REPOSITORY', files: [{path: 'v/*.yaml'}]}}],
				template: {metadata: {name: '{{mode}}'}, spec: {source: {repoURL: 'REPOSITORY', path: app}}}}`),
			chartWith("v/v.yaml", link("MARKED/values.yaml")),
		},
	}
}

const marker = "marker"

func markedFiles() files {
	f := withChart(files{
		"object.yaml": configMap("a", "mode: "+marker), "values.yaml": "mode: " + marker, "word": marker,
		"object.json":                  `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + marker + `"}}`,
		"source.yaml":                  "kustomize: {namePrefix: " + marker + "}",
		"base/kustomization.yaml":      "configMapGenerator: [{name: " + marker + "}]",
		"component/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, namePrefix: " + marker + "}",
	}, "own")
	f["own/values.yaml"] = "mode: " + marker
	return f
}

// Each case is also run with the marked files inside the repository, which shows that it would read them.
func TestARepositoryReadsNothingOutsideItself(t *testing.T) {
	for name, c := range readingCases() {
		for _, way := range []string{"checkout", "folder", "fetched"} {
			// Fetching is slow, and removes every link that leads out, so one case with links stands for all.
			hasLink := strings.Contains(fmt.Sprint(c.files), charttest.LinkTo(""))
			if way == "checkout" && name == "a remote base" || way == "fetched" && hasLink && name != "a remote base" {
				continue
			}
			t.Run(name+"/"+way, func(t *testing.T) {
				t.Parallel()
				if seen, _ := c.resolve(t, way, true); !strings.Contains(seen, marker) {
					t.Errorf("a file inside the repository was not read: %s", seen)
				}
				seen, isReported := c.resolve(t, way, false)
				if strings.Contains(seen, marker) {
					t.Errorf("a file outside the repository was read: %s", seen)
				} else if !isReported && way != "fetched" { // There a link that leads out is gone, as in Flux's artifacts.
					t.Errorf("nothing says that a file was not read: %s", seen)
				}
			})
		}
	}
}

// resolve returns all that is applied or said, and whether something is listed for leaving its repository.
func (c readingCase) resolve(t *testing.T, way string, inside bool) (seen string, isReported bool) {
	top := map[string]string{"checkout": "own", "folder": "mirror/theirs", "fetched": "served"}[way]
	marked := filepath.Join(top, "marked")
	if !inside {
		marked = filepath.Join(filepath.Dir(top), "marked")
	}
	all := files{"own/.git/config": origin, "real/cache/.keep": "", "cache": charttest.LinkTo("real/cache")}
	there := func(from string) string {
		if way == "fetched" && !inside {
			return "../../../../../../marked" // From app, in the repository's folder in the cache.
		}
		path, err := filepath.Rel(filepath.Join(top, from), marked)
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
	for name, text := range markedFiles() {
		all[filepath.Join(marked, name)] = text
	}
	for name, text := range c.files {
		from := "app"
		if strings.HasPrefix(text, charttest.LinkTo("MARKED")) {
			from = filepath.Dir(name)
		}
		all[filepath.Join(top, name)] = strings.ReplaceAll(text, "MARKED", there(from))
	}
	url := "https://example.invalid/team/fleet"
	if way != "checkout" {
		url = "https://git.example.invalid/near/theirs"
	}
	all["own/uses/kustomization.yaml"] = "resources: ['" + url + "//app']"
	all["own/cluster/a.yaml"] = source("GitRepository", "theirs", "url: '"+url+"'") +
		strings.NewReplacer("REPOSITORY", url, "MARKED", there("app")).Replace(c.asks)
	dir := all.Write(t)
	mirror, err := download.ParseMirror("https://git.example.invalid/near=.", filepath.Join(dir, filepath.Dir(top)))
	if way == "fetched" {
		server := httptest.NewServer(charttest.Git(t, filepath.Join(dir, top)))
		defer server.Close()
		mirror = download.Mirror{Prefix: url, Target: server.URL + "/repository.git"}
	}
	if err != nil {
		t.Fatal(err)
	}
	ctx := download.With(t.Context(), &download.Sources{CacheDir: filepath.Join(dir, "cache"), Mirrors: []download.Mirror{mirror}})
	result, err := Resolve(ctx, Request{Path: dir + "/own/cluster", Charts: &chart.Loader{}, Scratch: t.TempDir(), Secrets: &secrets.Set{}})
	seen = fmt.Sprint(err, result.Skipped)
	for _, unit := range result.Units {
		for _, o := range unit.Objects {
			seen += fmt.Sprint(o.Object)
		}
	}
	return seen, slices.ContainsFunc(result.Skipped, func(s Skipped) bool { return strings.Contains(s.Reason, "outside its repository") })
}

func TestAnArtifactWritesNothingThroughALink(t *testing.T) {
	_, err := resolve(t, files{
		".git/config": origin, "private/a.yaml": "mine", "app/a.yaml": configMap("a", ""), "in/link": charttest.LinkTo("../private"),
		"cluster/a.yaml": kustomization("a", "sourceRef: {kind: ExternalArtifact, name: a}") +
			object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "g", `spec: {
			sources: [{alias: r, kind: GitRepository, name: flux-system}],
			artifacts: [{name: a, copy: [{from: "@r/in", to: "@artifact/"}, {from: "@r/app/**", to: "@artifact/in/link/"}]}]}`),
	})
	if kept, readErr := os.ReadFile("private/a.yaml"); string(kept) != "mine" {
		t.Errorf("the file now holds %q: %v, %v", kept, readErr, err)
	}
}

func TestALinkThatHelmIgnoresMayLeadAnywhere(t *testing.T) {
	f := withChart(files{".git/config": origin, "cluster/a.yaml": application("a", "source: {HERE, path: own}")}, "own")
	f["own/.helmignore"] = "result\n.tools/"
	f["own/result"], f["own/.tools/bin"] = charttest.LinkTo(t.TempDir()), charttest.LinkTo(t.TempDir())
	expect(t, f, "a: a-own,mode=plain,version=0.1.0")
}

// A CI job's checkout keeps its token there.
func TestGitsOwnFolderIsNoPartOfARepository(t *testing.T) {
	expect(t, withChart(files{
		".git/config": origin, ".git/token": "mine",
		"cluster/a.yaml": application("a", `sources: [{HERE, ref: own},
			{repoURL: 'https://git.example.invalid/near/thing', path: c, helm: {fileParameters: [{name: mode, path: $own/.git/token}]}}]`),
	}, "near/thing/c"), "cluster/a.yaml:2: Application a: it needs .git/token, which leads outside its repository")
}

func TestAURLNamesNoFolder(t *testing.T) {
	const release = "chartRef: {kind: OCIRepository, name: oci}"
	for name, text := range map[string]string{
		"a path":         source("OCIRepository", "oci", "url: private, ref: {semver: '*'}") + helmRelease("a", release),
		"dots":           source("OCIRepository", "oci", "url: 'oci://a.invalid/../../private', ref: {semver: '*'}") + helmRelease("a", release),
		"Argo CD's dots": application("a", "source: {repoURL: 'oci://a.invalid/../../private'}"),
		"a repository": source("HelmRepository", "r", "url: .") +
			helmRelease("a", "chart: {spec: {chart: private, sourceRef: {kind: HelmRepository, name: r}}}"),
	} {
		result, err := resolve(t, withChart(files{".git/config": origin, "cluster/a.yaml": text}, "private"))
		if len(result.Units) > 0 || err == nil && len(result.Skipped) == 0 {
			t.Errorf("%s: got %d units, and %v, %v", name, len(result.Units), result.Skipped, err)
		}
	}
}

func TestWhatAFolderLacksIsNamedByItsURLWithoutCredentials(t *testing.T) {
	const near = "git.example.invalid/near"
	cases := map[string]string{
		"https://" + near + "/absent": source("GitRepository", "r", "url: 'https://me:hunter2@"+near+"/absent'") +
			kustomization("a", "path: app, sourceRef: {kind: GitRepository, name: r}"),
		"https://" + near + "/charts": source("HelmRepository", "r", "url: 'https://me:hunter2@"+near+"/charts'") +
			helmRelease("a", "chart: {spec: {chart: absent, sourceRef: {kind: HelmRepository, name: r}}}"),
		"oci://" + near + "/shop": source("OCIRepository", "r", "url: 'oci://me:hunter2@"+near+"/shop', ref: {digest: 'sha256:00'}") +
			helmRelease("a", "chartRef: {kind: OCIRepository, name: r}"),
		"https://" + near + "/absent.yaml": kustomization("a", "path: app"),
	}
	for _, url := range slices.Sorted(maps.Keys(cases)) {
		result, err := resolve(t, files{
			".git/config": origin, "cluster/a.yaml": cases[url], "near/.keep": "",
			"app/kustomization.yaml": "resources: ['https://me:hunter2@" + near + "/absent.yaml?token=hunter2']",
		})
		if err != nil || len(result.Skipped) != 1 {
			t.Errorf("%s: got %v, %v", url, result.Skipped, err)
			continue
		}
		cause := result.Skipped[0].Cause
		if said := fmt.Sprintf("%#v", result.Skipped); !strings.Contains(cause.Remedy, "--source "+url+"=") || strings.Contains(said, "hunter2") {
			t.Errorf("%s: got %s", url, said)
		}
	}
}

func TestASourceThatIsFetchedCannotChooseTheCheckoutsTopFolder(t *testing.T) {
	const own = "kind: GitRepository, name: flux-system"
	for asks, defines := range map[string]string{
		helmRelease("a", "chartRef: {kind: HelmChart, name: a}"): source("HelmChart", "a", "chart: private/chart, sourceRef: {"+own+"}"),
		kustomization("a", "sourceRef: {kind: ExternalArtifact, name: a}"): object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "g",
			`spec: {sources: [{alias: r, `+own+`}], artifacts: [{name: a, copy: [{from: "@r/private/**", to: "@artifact/"}]}]}`),
	} {
		result, err := resolve(t, withChart(files{
			"cluster/a.yaml": source("GitRepository", "near", "url: 'https://git.example.invalid/near/thing'") +
				kustomization("theirs", "path: sources, sourceRef: {kind: GitRepository, name: near}") + asks,
			"near/thing/sources/a.yaml": defines, "private/a.yaml": configMap("mine", ""),
		}, "private/chart"))
		if err == nil {
			t.Errorf("%s: got %d units and %v, want a path that is not found", defines, len(result.Units), result.Skipped)
		}
	}
}

// Package build runs kustomize with what it takes from other repositories and from charts.
package build

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// Builder is what builds share.
type Builder struct {
	Charts *chart.Loader
	// KubeVersion is what charts are rendered for, or "".
	KubeVersion string
	// Lacks, if set, is told of a resource that cannot be fetched, and says whether to go on without it.
	Lacks func(file, url string, err download.Error) bool
	// Sees, if set, is shown what is fetched or rendered.
	Sees func(text []byte)

	depth int
}

// mostDepth ends a cycle of remote bases.
const mostDepth = 10

// Run builds a folder, within the folders that the context allows. See manifest.Build for edit.
func (b Builder) Run(ctx context.Context, dir string, edit func(*types.Kustomization) error) ([]manifest.Object, error) {
	var lacking error
	objects, err := manifest.Build{
		Dir: dir, Edit: edit, Roots: download.Allowed(ctx),
		Remote: func(file, address string, isResource bool) ([]byte, error) {
			data, err := b.fetch(ctx, address)
			failed, isFetch := errors.AsType[download.Error](err)
			if !isFetch {
				return b.seen(data), err
			}
			err = fmt.Errorf("%s needs %s: %w. %s", file, failed.URL, err, failed.Remedy())
			if isResource && b.Lacks != nil && b.Lacks(file, download.Redact(address), failed) {
				lacking, err = err, nil
			}
			return nil, err
		},
		Component: func(address string) (string, string, error) {
			repository, below, revision := splitRemote(address)
			root, err := download.From(ctx).Git(ctx, repository, revision)
			return root, filepath.Join(root, filepath.Clean("/"+below)), err
		},
		Chart: func(dir string, wanted types.HelmChart, globals types.HelmGlobals) ([]byte, error) {
			data, err := b.render(ctx, dir, wanted, globals)
			return b.seen(data), err
		},
	}.Run()
	if lacking != nil && (err != nil || len(objects) == 0 && edit == nil && b.depth == 0) { // Nothing can be built without that.
		return nil, lacking
	}
	return objects, err
}

func (b Builder) seen(text []byte) []byte {
	if b.Sees != nil {
		b.Sees(text)
	}
	return text
}

var (
	singleFile = regexp.MustCompile(`^https?://[^?]*(\.(ya?ml|json)|/releases/(latest/)?download/[^?]*)(\?|$)`)
	// A repository's address ends at two slashes, at .git, or else after its owner and name.
	repositoryEnds = []*regexp.Regexp{
		regexp.MustCompile(`^(.*?[^:/])//(.*)$`), regexp.MustCompile(`^(.*?\.git)(?:/(.*))?$`), regexp.MustCompile(`^(.*/_git/[^/]+)/?(.*)$`),
		regexp.MustCompile(`^((?:[a-z+]+://[^/]+/|[^/]+[:/])[^/]+/[^/]+)/?(.*)$`), regexp.MustCompile(`^(.*)()$`),
	}
)

func (b Builder) fetch(ctx context.Context, address string) ([]byte, error) {
	if singleFile.MatchString(address) {
		return download.Get(ctx, address, manifest.MaxFileSize, download.ForOffline)
	}
	if b.depth++; b.depth > mostDepth {
		return nil, fmt.Errorf("%s is among remote bases that are over %d deep, or that include each other", download.Redact(address), mostDepth)
	}
	repository, below, revision := splitRemote(address)
	root, err := download.From(ctx).Git(ctx, repository, revision)
	if err != nil {
		return nil, err
	}
	objects, err := b.Run(download.Confine(ctx, root), filepath.Join(root, filepath.Clean("/"+below)), nil)
	if errors.Is(err, download.ErrOutside) {
		return nil, fmt.Errorf("%s: %w", download.Redact(address), err)
	} else if err != nil {
		return nil, download.Error{URL: download.Redact(address), Err: err}
	}
	return asText(objects)
}

func splitRemote(address string) (repository, below, revision string) {
	address, query, _ := strings.Cut(strings.TrimPrefix(address, "git::"), "?")
	values, _ := url.ParseQuery(query) // As in kustomize, what cannot be read is no revision.
	if !download.IsRemote(address) {
		address = "https://" + strings.Replace(address, ":", "/", 1)
	}
	parts := repositoryEnds[slices.IndexFunc(repositoryEnds, func(end *regexp.Regexp) bool { return end.MatchString(address) })].FindStringSubmatch(address)
	return parts[1], parts[2], cmp.Or(values.Get("ref"), values.Get("version"))
}

func asText(objects []manifest.Object) ([]byte, error) {
	var text bytes.Buffer
	for _, o := range objects {
		document, err := kubeyaml.Marshal(o.Object)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&text, "---\n%s", document)
	}
	return text.Bytes(), nil
}

// render is kustomize's "helm template". It runs once, for the starting version.
func (b Builder) render(ctx context.Context, dir string, wanted types.HelmChart, globals types.HelmGlobals) (_ []byte, err error) {
	local := func(name string) string {
		if download.IsURL(name) {
			return name
		}
		return filepath.Join(dir, name)
	}
	ref, home := chart.Reference{Chart: wanted.Name, Repository: wanted.Repo, Version: wanted.Version}, cmp.Or(globals.ChartHome, "charts")
	if wanted.Repo == "" {
		ref = chart.Reference{Chart: local(filepath.Join(home, wanted.Name))}
	} else if pulled := local(filepath.Join(home, wanted.Name+"-"+wanted.Version, wanted.Name)); manifest.IsChart(pulled) {
		ref = chart.Reference{Chart: pulled}
	}
	release := chart.Release{
		Name: cmp.Or(wanted.ReleaseName, "release-name"), Namespace: cmp.Or(wanted.Namespace, "default"), SkipCRDs: !wanted.IncludeCRDs,
		NoHooks: wanted.SkipHooks, SkipTests: wanted.SkipTests,
		Claims: chart.Capabilities{KubeVersion: wanted.KubeVersion, APIVersions: wanted.ApiVersions},
	}
	if release.Chart, err = b.Charts.Load(ctx, ref); err != nil {
		return nil, err
	}
	text, _ := release.Chart.File("values.yaml")
	if wanted.ValuesFile != "" {
		text, err = manifest.Bytes(ctx, local(wanted.ValuesFile))
	}
	if err == nil {
		release.Values, err = valuesOf(wanted, text)
	}
	for n := 0; n < len(wanted.AdditionalValuesFiles) && err == nil; n++ {
		err = release.Values.MergeFile(ctx, local(wanted.AdditionalValuesFiles[n]))
	}
	if err != nil {
		return nil, err
	}
	rendered, err := release.Template(ctx, b.KubeVersion)
	if err != nil {
		return nil, err
	}
	return asText(slices.Concat(rendered.Installed(), rendered.Hooks))
}

// valuesOf joins the inline values with the file's. Kustomize's merge drops a null, so that the chart's default comes back.
func valuesOf(wanted types.HelmChart, file []byte) (values chart.Values, _ error) {
	if wanted.ValuesMerge == "replace" && len(wanted.ValuesInline) > 0 {
		return wanted.ValuesInline, nil
	}
	err := values.MergeText(download.Redact(cmp.Or(wanted.ValuesFile, "values.yaml")), file)
	if err != nil || len(wanted.ValuesInline) == 0 {
		return values, err
	}
	winner, err := kyaml.FromMap(wanted.ValuesInline)
	loser, fileErr := kyaml.FromMap(values)
	if wanted.ValuesMerge == "merge" {
		winner, loser = loser, winner
	}
	if err = cmp.Or(err, fileErr); err == nil {
		winner, err = merge2.Merge(winner, loser, kyaml.MergeOptions{})
	}
	if err == nil {
		file, err = winner.MarshalJSON()
	}
	if err != nil {
		return nil, fmt.Errorf("the valuesInline of %s do not fit its values file", wanted.Name) // The cause quotes them.
	}
	values = nil
	err = values.MergeText("valuesInline", file) // As from a file, so that numbers have Helm's type.
	return values, err
}

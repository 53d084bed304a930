// Package chart finds, renders and installs Helm charts with Helm's own library.
package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/ignore"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// Reference names a chart as Helm's command line does.
type Reference struct {
	// Chart is a folder, an archive, a URL, REPOSITORY/NAME, or a name in Repository.
	Chart      string
	Repository string
	// Version may be a range. Without it the newest stable version is taken.
	Version string
	// VersionFilter is a regular expression that the version must match too.
	VersionFilter string
	// Dir is where a relative path begins.
	Dir string
	// PlainHTTP reaches an OCI registry without TLS. On loopback that is tried anyway.
	PlainHTTP bool
}

// Chart is a chart with all its dependencies, in memory.
type Chart struct {
	loaded *helmchart.Chart
	// folder is where it lies, or "" for an archive.
	folder string
	// from is zero unless it was fetched.
	from Reference
	// fetched is the dependencies that its charts folder lacked.
	fetched []*Chart
	// defaults, unless it is nil, takes the place of its values.yaml.
	defaults Values
}

// WithDefaults returns the chart with other values in place of its values.yaml.
func (c *Chart) WithDefaults(defaults Values) *Chart {
	return &Chart{loaded: c.loaded, folder: c.folder, from: c.from, fetched: c.fetched, defaults: defaults}
}

// shown turns Helm's name for a file, which begins with the chart's name, into its path.
func (c *Chart) shown(file string) string {
	if c.folder == "" {
		return file
	}
	return filepath.Join(manifest.Shown(c.folder), strings.TrimPrefix(file, c.loaded.Name()))
}

// Source returns the path of its Chart.yaml, or "" unless it is a folder on this machine.
func (c *Chart) Source() string {
	if c.folder == "" {
		return ""
	}
	return c.shown(c.loaded.Name() + "/Chart.yaml")
}

// String reads "podinfo 6.9.0".
func (c *Chart) String() string { return c.loaded.Name() + " " + c.loaded.Metadata.Version }

// From is where it was fetched, or zero.
func (c *Chart) From() Reference { return c.from }

// HasFetched reports whether a dependency came from outside its charts folder.
func (c *Chart) HasFetched() bool { return len(c.fetched) > 0 }

// Version is the one in its Chart.yaml.
func (c *Chart) Version() string { return c.loaded.Metadata.Version }

// File returns one of the chart's own files.
func (c *Chart) File(name string) (data []byte, found bool) {
	for _, file := range c.loaded.Raw {
		if file.Name == filepath.ToSlash(filepath.Clean(name)) {
			return file.Data, true
		}
	}
	return nil, false
}

// fresh returns a copy for one action, since Helm changes the chart that it is given.
func (c *Chart) fresh() (*helmchart.Chart, error) {
	var files []*archive.BufferedFile
	for _, file := range c.loaded.Raw {
		files = append(files, &archive.BufferedFile{Name: file.Name, ModTime: file.ModTime, Data: file.Data})
	}
	copied, err := loader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	if c.defaults != nil {
		copied.Values = runtime.DeepCopyJSON(c.defaults)
	}
	for _, dependency := range c.fetched {
		child, err := dependency.fresh()
		if err != nil {
			return nil, err
		}
		copied.AddDependency(child)
	}
	dropRemoteSchemas(copied)
	return copied, nil
}

var remoteReference = regexp.MustCompile(`"\$ref"\s*:\s*"(https?://|[^"#:]+\.json)`)

// dropRemoteSchemas leaves values unvalidated where their schema is partly on another host. Most releases of Helm fetch it, and ours refuses the chart.
func dropRemoteSchemas(c *helmchart.Chart) {
	if remoteReference.Match(c.Schema) {
		c.Schema = nil
	}
	for _, dependency := range c.Dependencies() {
		dropRemoteSchemas(dependency)
	}
}

// Manager is the field manager of Helm's writes.
const Manager = "helm"

var configureHelm = sync.OnceFunc(func() {
	// Helm's warnings go to the default logger, and some quote the user's values.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	kube.ManagedFieldsManager = Manager
})

// Load returns a chart. It writes nothing into the chart's folder or Helm's own.
func (l *Loader) Load(ctx context.Context, ref Reference) (*Chart, error) {
	configureHelm()
	c, err := l.load(ctx, ref, nil)
	if err != nil {
		return nil, download.Explain(fmt.Errorf("the chart %s: %w", ref.Chart, err))
	}
	return c, nil
}

// load is given the folders of the charts that depend on this one.
func (l *Loader) load(ctx context.Context, ref Reference, parents []string) (*Chart, error) {
	path := ref.Chart
	if !filepath.IsAbs(path) {
		path = filepath.Join(ref.Dir, path)
	}
	info, absent := os.Stat(path)
	if ref.Repository != "" || download.IsRemote(ref.Chart) || absent != nil {
		return l.fetch(ctx, ref)
	}
	if err := checkLinks(download.Allowed(ctx), path); err != nil {
		return nil, err
	}
	if slices.Contains(parents, path) {
		return nil, errors.New("it depends on itself")
	}
	loaded, err := loader.Load(path)
	isFlag := len(parents) == 0 && len(download.Allowed(ctx)) == 0 // Elsewhere a file names it, and no other flag would help.
	if _, absent := os.Stat(filepath.Join(path, "Chart.yaml")); err != nil && isFlag && info.IsDir() && absent != nil {
		return nil, fmt.Errorf("%w: %s", err, manifest.FlagFor(ref.Chart))
	}
	if err != nil {
		return nil, err
	}
	c := &Chart{loaded: loaded}
	if info.IsDir() {
		c.folder = path
	}
	for _, dependency := range loaded.Metadata.Dependencies {
		if c.has(dependency) {
			continue
		}
		child, err := l.loadDependency(ctx, locked(loaded, dependency), append(parents, path))
		if err != nil {
			return nil, fmt.Errorf("its dependency %s: %w", dependency.Name, err)
		}
		c.fetched = append(c.fetched, child)
	}
	return c, nil
}

// checkLinks refuses a chart if Helm would follow a link that leads out of its repository.
func checkLinks(roots download.Roots, dir string) error {
	ignoreFile := filepath.Join(dir, ignore.HelmIgnore)
	if err := cmp.Or(roots.Check(dir), roots.Check(ignoreFile)); err != nil || len(roots) == 0 {
		return err
	}
	rules, err := ignore.ParseFile(ignoreFile)
	if err != nil {
		rules = ignore.Empty() // Helm reports one that is there and broken.
	}
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry == nil || name == "." || entry.Type().IsRegular() { // Helm reports what cannot be read.
			return nil
		}
		info, err := os.Stat(filepath.Join(dir, name))
		switch isIgnored := err == nil && rules.Ignore(name, info); {
		case isIgnored && entry.IsDir():
			return fs.SkipDir
		case isIgnored || entry.IsDir():
			return nil
		}
		return roots.CheckTree(filepath.Join(dir, name))
	})
}

// has is content with any version in the charts folder, as helm install is.
func (c *Chart) has(wanted *helmchart.Dependency) bool {
	return slices.ContainsFunc(c.loaded.Dependencies(), func(d *helmchart.Chart) bool { return d.Name() == wanted.Name }) ||
		slices.ContainsFunc(c.fetched, func(d *Chart) bool {
			return d.loaded.Name() == wanted.Name && chartutil.IsCompatibleRange(wanted.Version, d.loaded.Metadata.Version)
		})
}

// locked prefers the version in Chart.lock, as "helm dependency build" does.
func locked(parent *helmchart.Chart, wanted *helmchart.Dependency) *helmchart.Dependency {
	if parent.Lock != nil {
		for _, pinned := range parent.Lock.Dependencies {
			if pinned.Name == wanted.Name && chartutil.IsCompatibleRange(wanted.Version, pinned.Version) {
				return pinned
			}
		}
	}
	return wanted
}

func (l *Loader) loadDependency(ctx context.Context, d *helmchart.Dependency, parents []string) (*Chart, error) {
	path, isLocal := strings.CutPrefix(d.Repository, "file://")
	name := strings.TrimPrefix(strings.TrimPrefix(d.Repository, "@"), "alias:")
	switch {
	case d.Repository == "":
		return nil, errors.New("it is not in the charts folder, and names no repository")
	case isLocal:
		return l.load(ctx, Reference{Chart: path, Dir: parents[len(parents)-1]}, parents)
	case name != d.Repository:
		return l.fetch(ctx, Reference{Chart: name + "/" + d.Name, Version: d.Version})
	}
	return l.fetch(ctx, Reference{Chart: d.Name, Repository: d.Repository, Version: d.Version})
}

package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
)

func isExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}

// highest returns the newest of some versions that a reference allows.
func highest(versions []string, ref Reference) (string, error) {
	wanted, err := semver.NewConstraint(cmp.Or(ref.Version, "*"))
	filter, filterErr := regexp.Compile(ref.VersionFilter)
	if err := errors.Join(err, filterErr); err != nil {
		return "", err
	}
	for _, v := range slices.Backward(ascending(versions)) {
		if wanted.Check(v) && filter.MatchString(v.Original()) {
			return v.Original(), nil
		}
	}
	return "", fmt.Errorf("it has no version %s", cmp.Or(ref.Version, "that is stable"))
}

func ascending(versions []string) (parsed []*semver.Version) {
	for _, text := range versions {
		if v, err := semver.NewVersion(text); err == nil {
			parsed = append(parsed, v)
		}
	}
	slices.SortFunc(parsed, (*semver.Version).Compare)
	return slices.CompactFunc(parsed, (*semver.Version).Equal)
}

// inFolder returns the path of each version of a chart that a folder has, as an archive or unpacked.
func inFolder(dir, name string) map[string]string {
	paths := map[string]string{}
	for _, dir := range []string{dir, filepath.Join(dir, name), filepath.Join(dir, "charts", name)} {
		entries, _ := os.ReadDir(dir) // Most of these do not exist.
		for _, entry := range entries {
			version, isOwn := strings.CutPrefix(strings.TrimSuffix(entry.Name(), ".tgz"), name+"-")
			if isOwn && strings.HasSuffix(entry.Name(), ".tgz") {
				paths[version] = filepath.Join(dir, entry.Name())
			}
		}
		if metadata, err := chartutil.LoadChartfile(filepath.Join(dir, "Chart.yaml")); err == nil && metadata.Name == name {
			paths[metadata.Version] = dir
		}
	}
	return paths
}

func pathInFolder(ref Reference) (string, error) {
	paths := inFolder(ref.Repository, ref.Chart)
	version, err := highest(slices.Collect(maps.Keys(paths)), ref)
	if err != nil {
		return "", download.Error{URL: ref.Repository, Err: fmt.Errorf("%s in the folder %s: %w", ref.Chart, ref.Repository, err)}
	}
	return paths[version], nil
}

// anyVersion is the reference without a version.
func (ref Reference) anyVersion() Reference {
	if name := path.Base(ref.Chart); registry.IsOCI(ref.Chart) {
		untagged, _, _ := strings.Cut(strings.ReplaceAll(name, "@", ":"), ":")
		ref.Chart = strings.TrimSuffix(ref.Chart, name) + untagged
	}
	ref.Version, ref.VersionFilter = "", ""
	return ref
}

// LoadVersion returns another version of a chart that was fetched.
func (l *Loader) LoadVersion(ctx context.Context, c *Chart, version string) (*Chart, error) {
	ref := c.from.anyVersion()
	ref.Version = version
	other, err := l.Load(ctx, ref)
	if err == nil {
		other.defaults = c.defaults
	}
	return other, err
}

// Later lists a chart's later versions, lowest first. They include prereleases only if it is one.
func (l *Loader) Later(ctx context.Context, c *Chart) (later []string, _ error) {
	own, err := semver.NewVersion(c.Version())
	if err != nil {
		return nil, err
	}
	versions, err := l.versions(ctx, c.from.anyVersion())
	for _, v := range ascending(versions) {
		if v.GreaterThan(own) && (v.Prerelease() == "" || own.Prerelease() != "") {
			later = append(later, v.Original())
		}
	}
	return later, err
}

func (l *Loader) versions(ctx context.Context, ref Reference) (versions []string, _ error) {
	ref, known, err := locate(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case registry.IsOCI(ref.Chart):
		return tagsOf(ctx, ref)
	case ref.Repository == "":
		return nil, errors.New("it is one archive, and not in a repository")
	case !download.IsRemote(ref.Repository):
		return slices.Collect(maps.Keys(inFolder(ref.Repository, ref.Chart))), nil
	}
	index, err := l.index(ctx, entryFor(known, ref.Repository))
	if err != nil {
		return nil, err
	}
	for _, entry := range index.Entries[ref.Chart] {
		versions = append(versions, entry.Version)
	}
	return versions, nil
}

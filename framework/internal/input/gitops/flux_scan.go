package gitops

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// generatedResources is what Flux lists in the kustomization that it makes for a folder without one.
func (r *resolver) generatedResources(ctx context.Context, root, dir string, source manifest.Object) ([]string, error) {
	if manifest.KustomizationIn(dir) != "" {
		return nil, nil
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	paths, err := r.scan(root, dir, source)
	if err != nil {
		return nil, err
	}
	var resources []string
	for _, path := range paths {
		if !isDir(path) {
			objects, err := decodeLikelyManifest(ctx, path)
			if err != nil {
				return nil, err
			}
			if len(objects) == 0 {
				continue
			}
		}
		resources = append(resources, "."+strings.TrimPrefix(path, dir))
	}
	return resources, nil
}

// ignorer returns what tells the files below dir that Flux leaves out. Its own list counts only if the user has none.
func ignorer(root, dir string, source manifest.Object) (func(path string) bool, error) {
	parts := func(path string) []string { return strings.Split(path, string(filepath.Separator)) }
	patterns, err := sourceignore.LoadIgnorePatterns(dir, parts(dir))
	for _, above := range ancestors(filepath.Dir(dir)) {
		if err == nil && root != "" && download.IsIn(root, above) {
			outer, readErr := sourceignore.ReadIgnoreFile(filepath.Join(above, sourceignore.IgnoreFile), parts(above))
			patterns, err = append(outer, patterns...), readErr
		}
	}
	patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(text(source, "spec", "ignore")), parts(root))...)
	if len(patterns) == 0 {
		patterns = sourceignore.DefaultPatterns(parts(dir))
	}
	matcher := sourceignore.NewMatcher(patterns)
	var sparse []string
	if source.Unstructured != nil {
		sparse, _, _ = unstructured.NestedStringSlice(source.Object, "spec", "sparseCheckout")
	}
	return func(path string) bool {
		holds := func(folder string) bool { return download.IsIn(within(root, folder), path) }
		return matcher.Match(parts(path), false) || len(sparse) > 0 && !slices.ContainsFunc(sparse, holds)
	}, err
}

// scan lists what Flux takes from a folder without a kustomization: its YAML
// files, and whole each folder below that has one. root is "" if it is not known.
func (r *resolver) scan(root, dir string, source manifest.Object) ([]string, error) {
	ignored, err := ignorer(root, dir, source)
	if err != nil {
		return nil, err
	}
	var paths []string
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == dir:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir():
			if slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)) && !ignored(path) {
				paths = append(paths, path)
			}
		case manifest.KustomizationIn(path) != "" && !ignored(manifest.KustomizationIn(path)):
			paths = append(paths, path)
			return fs.SkipDir
		case manifest.IsChart(path) && !ignored(filepath.Join(path, "Chart.yaml")):
			r.note(fmt.Sprintf("the chart %s is installed only where a HelmRelease or an Application names it", manifest.Shown(path)))
			return fs.SkipDir
		}
		return nil
	})
	return paths, err
}

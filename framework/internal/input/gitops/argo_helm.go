package gitops

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

type helmOptions struct {
	ReleaseName, Namespace, Values, Version                            string
	ValueFiles                                                         []string
	ValuesObject                                                       map[string]any
	IgnoreMissingValueFiles, SkipCRDs, SkipSchemaValidation, SkipTests bool
	PassCredentials                                                    bool
	KubeVersion                                                        string
	APIVersions                                                        []string
	Parameters                                                         []struct {
		Name, Value string
		ForceString bool
	}
	FileParameters []struct{ Name, Path string }
}

// fileIn returns a values file that a source takes from the one called ref, or "".
func (s applicationSpec) fileIn(ref string) string {
	for _, source := range s.Sources {
		for _, name := range cmp.Or(source.Helm, &helmOptions{}).ValueFiles {
			file, found := strings.CutPrefix(name, "$"+ref+"/")
			if found {
				return file
			}
		}
	}
	return ""
}

// resolveArgoChart is given the checkout's top folder if the chart is in it.
func (r *resolver) resolveArgoChart(ctx context.Context, unit *Unit, source applicationSource, spec applicationSpec, root string) error {
	options := cmp.Or(source.Helm, &helmOptions{})
	wanted := source.chart()
	if root != "" {
		wanted = chart.Reference{Chart: manifest.Shown(within(root, source.Path))}
	}
	loaded, err := r.Charts.Load(ctx, wanted)
	if err != nil {
		return err
	}
	release := chart.Release{
		Name: cmp.Or(options.ReleaseName, unit.Name), Namespace: cmp.Or(options.Namespace, unit.Namespace, "default"),
		Chart: loaded, SkipCRDs: options.SkipCRDs, SkipSchema: options.SkipSchemaValidation, SkipTests: options.SkipTests,
		Claims: chart.Capabilities{KubeVersion: options.KubeVersion, APIVersions: options.APIVersions},
	}
	if err := r.mergeValueFiles(ctx, &release, unit, source, spec, root); err != nil {
		return err
	}
	if err := options.setInline(&release.Values, func(text string) string { return source.expand(text, unit, spec) }); err != nil {
		return err
	}
	for _, parameter := range options.FileParameters {
		fileRoot, file, err := r.locateFile(ctx, parameter.Path, unit, source, spec, root)
		data, found := loaded.File(file)
		if err == nil && fileRoot != "" {
			data, err = manifest.Bytes(r.confine(ctx, fileRoot), within(fileRoot, file))
		} else if err == nil && !found {
			err = fmt.Errorf("the chart has no file %s", file)
		}
		if err := cmp.Or(err, release.Values.SetLiteral(parameter.Name+"="+string(data))); err != nil {
			return err
		}
	}
	return r.addTemplate(ctx, unit, release)
}

// mergeValueFiles takes a pattern's matches in order, but for those that the list also names.
func (r *resolver) mergeValueFiles(ctx context.Context, release *chart.Release, unit *Unit, source applicationSource, spec applicationSpec, root string) error {
	type place struct{ root, file string }
	options, named := cmp.Or(source.Helm, &helmOptions{}), map[string]bool{}
	places := make([]place, len(options.ValueFiles))
	for n, name := range options.ValueFiles {
		var err error
		if places[n].root, places[n].file, err = r.locateFile(ctx, name, unit, source, spec, root); err != nil {
			return err
		}
		named[within(places[n].root, places[n].file)] = true
	}
	for n, p := range places {
		files := []string{p.file}
		if name := options.ValueFiles[n]; download.IsURL(name) {
			if err := release.Values.MergeFile(ctx, source.expand(name, unit, spec)); err != nil {
				return err
			}
			continue
		}
		if matches, _ := doublestar.Glob(os.DirFS(cmp.Or(p.root, os.DevNull)), within("/", p.file)[1:]); strings.ContainsAny(p.file, "*?[") && len(matches) > 0 {
			files = slices.DeleteFunc(matches, func(file string) bool { return named[within(p.root, file)] })
		}
		for _, file := range files {
			if err := mergeValuesFile(r.confine(ctx, p.root), release, p.root, file, options.IgnoreMissingValueFiles); err != nil {
				return err
			}
		}
	}
	return nil
}

// locateFile returns a file's path below a top folder, which is "" for a chart's archive.
func (r *resolver) locateFile(ctx context.Context, name string, unit *Unit, source applicationSource, spec applicationSpec, root string) (string, string, error) {
	ref, file, _ := strings.Cut(name, "/")
	n := slices.IndexFunc(spec.Sources, func(s applicationSource) bool { return s.Ref != "" && "$"+s.Ref == ref })
	switch name, file = source.expand(name, unit, spec), source.expand(file, unit, spec); {
	case n >= 0:
		folder, _ := doublestar.SplitPattern(file)
		root, err := r.repository(ctx, spec.Sources[n].RepoURL, spec.Sources[n].TargetRevision, folder)
		return root, file, err
	case len(spec.Sources) > 1 && strings.HasPrefix(ref, "$"):
		return "", "", fmt.Errorf("no source has the ref %s, from which it takes %s", ref[1:], file)
	case root == "" || path.IsAbs(name):
		return root, name, nil
	}
	return root, path.Join(source.Path, name), nil
}

var unescapedComma = regexp.MustCompile(`\\?,`)

func (o *helmOptions) setInline(values *chart.Values, expand func(string) string) error {
	if o.ValuesObject != nil {
		values.Merge(o.ValuesObject)
	} else if err := values.MergeText("helm.values", []byte(o.Values)); err != nil {
		return err
	}
	// As on Helm's command line, --set-string wins over --set.
	return cmp.Or(o.setParameters(false, values.Set, expand), o.setParameters(true, values.SetString, expand))
}

func (o *helmOptions) setParameters(forceString bool, set func(string) error, expand func(string) string) error {
	for _, parameter := range o.Parameters {
		if parameter.ForceString != forceString {
			continue
		}
		value := expand(parameter.Value)
		if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") { // In braces it is a list.
			value = unescapedComma.ReplaceAllString(value, `\,`)
		}
		if err := set(parameter.Name + "=" + value); err != nil {
			return err
		}
	}
	return nil
}

// addTemplate adds a chart as Argo CD uses one: rendered and applied, with no Helm release.
func (r *resolver) addTemplate(ctx context.Context, unit *Unit, release chart.Release) error {
	preview, err := release.Preview(ctx, r.KubeVersion)
	if err != nil {
		return err
	}
	objects, hooks := Sync(slices.Concat(preview.Installed(), preview.Hooks))
	unit.Argo, unit.Hooks = true, hooks
	if len(objects) == 0 || slices.ContainsFunc(objects, func(o manifest.Object) bool { return !Instructs(o) }) {
		unit.Release = &release
	}
	return r.add(unit, objects)
}

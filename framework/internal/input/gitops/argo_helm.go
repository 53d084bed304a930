package gitops

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

type helmOptions struct {
	ReleaseName, Namespace, Values    string
	ValueFiles                        []string
	ValuesObject                      map[string]any
	IgnoreMissingValueFiles, SkipCRDs bool
	Parameters                        []struct {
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
	wanted := chart.Reference{Chart: source.Chart, Repository: source.RepoURL, Version: source.TargetRevision}
	switch {
	case root != "":
		wanted = chart.Reference{Chart: manifest.Shown(within(root, source.Path))}
	case source.Chart == "":
		wanted.Chart, wanted.Repository = source.RepoURL, ""
	case !strings.Contains(source.RepoURL, "://"):
		wanted.Repository = "oci://" + source.RepoURL
	}
	loaded, err := r.Charts.Load(ctx, wanted)
	if err != nil {
		return err
	}
	release := chart.Release{
		Name: cmp.Or(options.ReleaseName, unit.Name), Namespace: cmp.Or(options.Namespace, unit.Namespace, "default"),
		Chart: loaded, SkipCRDs: options.SkipCRDs,
	}
	for _, name := range options.ValueFiles {
		fileRoot, file, err := r.locateFile(name, source, spec, root)
		if err == nil && download.IsURL(name) {
			err = release.Values.MergeFile(ctx, name)
		} else if err == nil {
			err = mergeValuesFile(ctx, &release, fileRoot, file, options.IgnoreMissingValueFiles)
		}
		if err != nil {
			return err
		}
	}
	if err := options.setInline(&release.Values, unit); err != nil {
		return err
	}
	for _, parameter := range options.FileParameters {
		fileRoot, file, err := r.locateFile(parameter.Path, source, spec, root)
		data, found := loaded.File(file)
		if err == nil && fileRoot != "" {
			data, err = manifest.Bytes(ctx, within(fileRoot, file))
		} else if err == nil && !found {
			err = fmt.Errorf("the chart has no file %s", file)
		}
		if err := cmp.Or(err, release.Values.SetLiteral(parameter.Name+"="+string(data))); err != nil {
			return err
		}
	}
	return r.addTemplate(ctx, unit, release)
}

// locateFile returns a file's path below a top folder, which is "" for a chart's archive.
func (r *resolver) locateFile(name string, source applicationSource, spec applicationSpec, root string) (string, string, error) {
	ref, file, _ := strings.Cut(name, "/")
	n := slices.IndexFunc(spec.Sources, func(s applicationSource) bool { return s.Ref != "" && "$"+s.Ref == ref })
	switch {
	case n >= 0:
		root, err := r.repository(spec.Sources[n].RepoURL, spec.Sources[n].TargetRevision, file)
		return root, file, err
	case root == "" || path.IsAbs(name):
		return root, name, nil
	}
	return root, path.Join(source.Path, name), nil
}

var unescapedComma = regexp.MustCompile(`\\?,`)

func (o *helmOptions) setInline(values *chart.Values, unit *Unit) error {
	if o.ValuesObject != nil {
		values.Merge(o.ValuesObject)
	} else if err := values.MergeText("helm.values", []byte(o.Values)); err != nil {
		return err
	}
	environment := strings.NewReplacer("$$", "$", "$ARGOCD_APP_NAMESPACE", unit.Namespace, "${ARGOCD_APP_NAMESPACE}", unit.Namespace,
		"$ARGOCD_APP_NAME", unit.Name, "${ARGOCD_APP_NAME}", unit.Name)
	for _, parameter := range o.Parameters {
		value, set := environment.Replace(parameter.Value), values.Set
		if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") { // In braces it is a list.
			value = unescapedComma.ReplaceAllString(value, `\,`)
		}
		if parameter.ForceString {
			set = values.SetString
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

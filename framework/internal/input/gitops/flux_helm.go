package gitops

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

type helmReleaseSpec struct {
	fluxSpec
	ReleaseName string
	Chart       struct{ Spec helmChartSpec }
	ChartRef    *reference
	Values      map[string]any
	ValuesFrom  []struct {
		reference
		ValuesKey, TargetPath string
	}
	Install struct {
		CRDs                   string
		SkipCRDs, DisableHooks bool
	}
	PostRenderers []struct{ Kustomize types.Kustomization }
}

type helmChartSpec struct {
	Chart, Version           string
	SourceRef                reference
	ValuesFiles              []string
	IgnoreMissingValuesFiles bool
}

func (r *resolver) resolveHelmRelease(ctx context.Context, t *task) error {
	spec, err := specOf[helmReleaseSpec](t.Object)
	if err := cmp.Or(err, spec.check()); err != nil {
		return err
	}
	values, err := r.valuesOf(t, spec)
	if err != nil {
		return err
	}
	release := chart.Release{
		Name: spec.releaseName(t.GetName()), Namespace: cmp.Or(spec.TargetNamespace, t.Identity().Namespace),
		SkipCRDs: spec.Install.SkipCRDs || spec.Install.CRDs == "Skip", NoHooks: spec.Install.DisableHooks, PostRender: spec.postRender(),
	}
	if spec.ChartRef != nil {
		err = r.loadChartRef(ctx, &release, *spec.ChartRef, t.Object)
	} else {
		err = r.loadHelmChart(ctx, &release, spec.Chart.Spec, t.Object)
	}
	if err != nil {
		return err
	}
	release.Values.Merge(values)
	preview, err := release.Preview(ctx, r.KubeVersion)
	if err != nil {
		return err
	}
	unit := t.unit()
	unit.Namespace, unit.Release = release.Namespace, &release
	// Helm installs these too, so the chart's own Kustomizations and the like are followed but stay in it.
	return r.add(unit, preview.Installed())
}

func (s helmReleaseSpec) releaseName(name string) string {
	const longest, kept = 53, 40
	if s.TargetNamespace != "" {
		name = s.TargetNamespace + "-" + name
	}
	if len(name) > longest {
		name = fmt.Sprintf("%s-%.6x", name[:kept], sha256.Sum256([]byte(name)))
	}
	return cmp.Or(s.ReleaseName, name)
}

// valuesOf merges valuesFrom in order and then values. An entry with a targetPath wins over both.
func (r *resolver) valuesOf(t *task, spec helmReleaseSpec) (chart.Values, error) {
	var values chart.Values
	var assignments []string
	for _, from := range spec.ValuesFrom {
		id := from.identity("", t.Object)
		source, err := r.find(id)
		if isUnresolved(err) && from.Optional && !r.encrypted[id] {
			continue
		}
		if err != nil {
			return nil, err
		}
		key := cmp.Or(from.ValuesKey, "values.yaml")
		value, found := dataOf(source)[key]
		switch {
		case !found && !from.Optional:
			return nil, fmt.Errorf("%s (%s) has no key %s", source, source.Source, key)
		case !found:
		case from.TargetPath != "":
			assignments = append(assignments, from.TargetPath+"="+value)
		default:
			if err := values.MergeText(fmt.Sprintf("%s of %s", key, source), []byte(value)); err != nil {
				return nil, err
			}
		}
	}
	values.Merge(spec.Values)
	for _, assignment := range assignments {
		path, value, _ := strings.Cut(assignment, "=")
		set := values.Set
		if len(value) > 1 && value[0] == value[len(value)-1] && strings.ContainsAny(value[:1], `"'`) {
			set, assignment = values.SetString, path+"="+value[1:len(value)-1]
		}
		if err := set(assignment); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (r *resolver) loadChartRef(ctx context.Context, release *chart.Release, ref reference, from manifest.Object) error {
	if ref.Kind == "ExternalArtifact" {
		return r.loadHelmChart(ctx, release, helmChartSpec{Chart: ".", SourceRef: ref}, from)
	}
	source, err := r.find(ref.identity(sourceGroup, from))
	if err != nil {
		return err
	}
	spec, err := specOf[struct {
		helmChartSpec
		URL      string
		Insecure bool
		Ref      struct{ Tag, SemVer, Digest string }
	}](source)
	if err != nil {
		return fmt.Errorf("%s: %w", source.Source, err)
	}
	if ref.Kind == "HelmChart" {
		return r.loadHelmChart(ctx, release, spec.helmChartSpec, source)
	}
	wanted := chart.Reference{Chart: spec.URL, PlainHTTP: spec.Insecure}
	switch {
	case spec.Ref.Digest != "":
		wanted.Chart += "@" + spec.Ref.Digest
	case spec.Ref.SemVer != "":
		wanted.Version = spec.Ref.SemVer
	default:
		wanted.Chart += ":" + cmp.Or(spec.Ref.Tag, "latest")
	}
	release.Chart, err = r.Charts.Load(ctx, wanted)
	return err
}

func (r *resolver) loadHelmChart(ctx context.Context, release *chart.Release, spec helmChartSpec, from manifest.Object) error {
	if spec.Chart == "" {
		return errors.New("it names no chart")
	}
	wanted, root, err := r.locateHelmChart(spec, from)
	if err == nil {
		release.Chart, err = r.Charts.Load(ctx, wanted)
	}
	if err != nil {
		return err
	}
	if len(spec.ValuesFiles) > 0 {
		release.Chart = release.Chart.WithoutValues() // The files take the place of the chart's own.
	}
	for _, name := range spec.ValuesFiles {
		if err := mergeValuesFile(ctx, release, root, name, spec.IgnoreMissingValuesFiles); err != nil {
			return err
		}
	}
	return nil
}

// locateHelmChart also returns the source's folder, if the chart is in one.
func (r *resolver) locateHelmChart(spec helmChartSpec, from manifest.Object) (wanted chart.Reference, root string, err error) {
	if spec.SourceRef.Kind != "HelmRepository" {
		root, err = r.sourceRoot(spec.SourceRef, from, spec.Chart)
		if err == nil {
			wanted.Chart, err = existing(root, spec.Chart)
		}
		return wanted, root, err
	}
	source, err := r.find(spec.SourceRef.identity(sourceGroup, from))
	if err != nil {
		return wanted, "", err
	}
	repository, err := specOf[struct {
		URL      string
		Insecure bool
	}](source)
	if err != nil || repository.URL == "" {
		return wanted, "", fmt.Errorf("%s: %s has no valid url", source.Source, source)
	}
	return chart.Reference{Chart: spec.Chart, Version: spec.Version, Repository: repository.URL, PlainHTTP: repository.Insecure}, "", nil
}

// mergeValuesFile reads below root or, without one, in the chart's archive.
func mergeValuesFile(ctx context.Context, release *chart.Release, root, name string, optional bool) error {
	data, inChart := release.Chart.File(name)
	switch {
	case root == "" && inChart:
		return release.Values.MergeText(name, data)
	case root != "" && exists(within(root, name)):
		return release.Values.MergeFile(ctx, manifest.Shown(within(root, name)))
	case optional:
		return nil
	}
	return fmt.Errorf("the values file %s is not in its source", name)
}

// postRender returns what applies the release's patches and common metadata, or nil.
func (s helmReleaseSpec) postRender() func([]byte) ([]byte, error) {
	var steps []types.Kustomization
	for _, renderer := range s.PostRenderers {
		steps = append(steps, renderer.Kustomize)
	}
	if len(s.CommonMetadata.Labels) > 0 {
		steps = append(steps, types.Kustomization{Labels: []types.Label{{Pairs: s.CommonMetadata.Labels}}})
	}
	if len(steps) == 0 {
		return nil
	}
	return func(rendered []byte) (_ []byte, err error) {
		for _, step := range steps {
			rendered, err = kustomizeText(step, rendered)
			if err != nil {
				return nil, errors.New("its postRenderers do not apply to what the chart gives") // The cause quotes whole objects.
			}
		}
		return rendered, nil
	}
}

func kustomizeText(k types.Kustomization, rendered []byte) ([]byte, error) {
	k.Resources = []string{"rendered.yaml"}
	kustomization, err := kubeyaml.Marshal(k)
	files := filesys.MakeFsInMemory()
	err = errors.Join(err, files.WriteFile("/kustomization.yaml", kustomization), files.WriteFile("/rendered.yaml", rendered))
	if err != nil {
		return nil, err
	}
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/")
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

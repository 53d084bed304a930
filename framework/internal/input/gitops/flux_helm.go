package gitops

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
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
	ValuesFrom  []meta.ValuesReference
	Install     struct {
		CRDs                                            string
		SkipCRDs, DisableHooks, DisableSchemaValidation bool
		ServerSideApply                                 *bool
	}
	Upgrade struct {
		DisableSchemaValidation bool
		ServerSideApply         string
	}
	PostRenderStrategy string
	PostRenderers      []struct{ Kustomize postRenderer }
}

// postRenderer is less than a kustomization: it can name no file and no URL.
type postRenderer struct {
	Images  []types.Image
	Patches []struct {
		Patch  string
		Target *types.Selector
	}
	// Only the beta versions have these two.
	PatchesStrategicMerge []json.RawMessage
	PatchesJSON6902       []struct {
		Patch  json.RawMessage
		Target *types.Selector
	}
}

func (p postRenderer) kustomization() types.Kustomization {
	k := types.Kustomization{Images: p.Images}
	for _, patch := range p.PatchesStrategicMerge {
		k.Patches = append(k.Patches, types.Patch{Patch: string(patch)})
	}
	for _, patch := range p.Patches {
		k.Patches = append(k.Patches, types.Patch{Patch: patch.Patch, Target: patch.Target})
	}
	for _, patch := range p.PatchesJSON6902 {
		k.Patches = append(k.Patches, types.Patch{Patch: string(patch.Patch), Target: patch.Target})
	}
	return k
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
	values, err := r.valuesOf(ctx, t, spec)
	if err != nil {
		return err
	}
	release := chart.Release{
		Name: spec.releaseName(t.GetName()), Namespace: cmp.Or(spec.TargetNamespace, t.Identity().Namespace),
		SkipCRDs: spec.Install.SkipCRDs || spec.Install.CRDs == "Skip", NoHooks: spec.Install.DisableHooks, PostRender: spec.postRender(),
	}
	helm4 := r.usesHelm4(t.Object)
	release.SkipSchema = spec.Install.DisableSchemaValidation || spec.Upgrade.DisableSchemaValidation
	release.ServerSide = spec.Upgrade.ServerSideApply == "enabled" || spec.Upgrade.ServerSideApply != "disabled" && ptr.Deref(spec.Install.ServerSideApply, helm4)
	release.PostRenderHooks = spec.PostRenderStrategy != "nohooks" && (helm4 || spec.PostRenderStrategy != "")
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
	if release.ServerSide {
		unit.Manager = chart.Manager
	}
	// Helm installs these too, so the chart's own Kustomizations and the like are followed but stay in it.
	return r.add(unit, preview.Installed())
}

var oldHelmController = regexp.MustCompile(`helm-controller:v(0\.|1\.[0-4]\.)|UseHelm3Defaults=true`)

// usesHelm4 holds unless the release's API version or the checkout's own helm-controller shows otherwise.
func (r *resolver) usesHelm4(release manifest.Object) bool {
	controller := r.known[manifest.Identity{Kind: schema.GroupKind{Group: "apps", Kind: "Deployment"}, Namespace: bootstrapName, Name: "helm-controller"}]
	isOld := controller.Unstructured != nil && oldHelmController.MatchString(fmt.Sprint(controller.Object["spec"]))
	return !isOld && !strings.Contains(release.GetAPIVersion(), "beta")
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

func (r *resolver) loadChartRef(ctx context.Context, release *chart.Release, ref reference, from manifest.Object) error {
	switch ref.Kind {
	case "ExternalArtifact":
		return r.loadHelmChart(ctx, release, helmChartSpec{Chart: ".", SourceRef: ref}, from)
	case "HelmChart":
		spec, source, err := sourceSpec[helmChartSpec](r, ref, from)
		if err != nil {
			return err
		}
		r.checkout.mayGuess = r.checkout.mayGuess && r.fromUser[source.Identity()]
		return r.loadHelmChart(ctx, release, spec, source)
	}
	wanted, err := r.locateOCIChart(ref, from)
	if err == nil {
		release.Chart, err = r.Charts.Load(ctx, wanted)
	}
	return err
}

func sourceSpec[T any](r *resolver, ref reference, from manifest.Object) (spec T, source manifest.Object, err error) {
	if source, err = r.find(ref.identity(sourceGroup, from)); err != nil {
		return spec, source, err
	}
	if spec, err = specOf[T](source); err != nil {
		err = fmt.Errorf("%s: %w", source.Source, err)
	}
	return spec, source, err
}

type repositorySpec struct {
	URL      string
	Insecure bool
	Ref      struct{ Tag, SemVer, SemVerFilter, Digest string }
}

func (r *resolver) locateOCIChart(ref reference, from manifest.Object) (chart.Reference, error) {
	spec, source, err := sourceSpec[repositorySpec](r, ref, from)
	if err == nil && !strings.HasPrefix(spec.URL, "oci://") {
		err = fmt.Errorf("%s: the url of %s must begin with oci://", source.Source, source)
	}
	wanted := chart.Reference{Chart: spec.URL, PlainHTTP: spec.Insecure}
	switch {
	case spec.Ref.Digest != "":
		wanted.Chart = strings.TrimSuffix(wanted.Chart+":"+spec.Ref.Tag, ":") + "@" + spec.Ref.Digest
	case spec.Ref.SemVer != "":
		wanted.Version, wanted.VersionFilter = spec.Ref.SemVer, spec.Ref.SemVerFilter
	default:
		wanted.Chart += ":" + cmp.Or(spec.Ref.Tag, "latest")
	}
	return wanted, err
}

func (r *resolver) locateInRepository(spec helmChartSpec, from manifest.Object) (chart.Reference, error) {
	repository, source, err := sourceSpec[repositorySpec](r, spec.SourceRef, from)
	if err == nil && repository.URL == "" {
		err = fmt.Errorf("%s: %s has no url", source.Source, source)
	}
	return chart.Reference{Chart: spec.Chart, Version: spec.Version, Repository: repository.URL, PlainHTTP: repository.Insecure}, err
}

func (r *resolver) loadHelmChart(ctx context.Context, release *chart.Release, spec helmChartSpec, from manifest.Object) error {
	if spec.Chart == "" {
		return errors.New("it names no chart")
	}
	wanted, root, err := r.locateHelmChart(ctx, spec, from)
	if ctx = r.confine(ctx, root); err == nil {
		release.Chart, err = r.Charts.Load(ctx, wanted)
	}
	if err != nil {
		return err
	}
	release.Values = chart.Values{}
	for _, name := range spec.ValuesFiles {
		if err := mergeValuesFile(ctx, release, root, name, spec.IgnoreMissingValuesFiles); err != nil {
			return err
		}
	}
	if len(spec.ValuesFiles) > 0 { // Flux packs them into the chart, so a null in the release's values removes one.
		release.Chart, release.Values = release.Chart.WithDefaults(release.Values), nil
	}
	return nil
}

// locateHelmChart also returns the source's folder, if the chart is in one.
func (r *resolver) locateHelmChart(ctx context.Context, spec helmChartSpec, from manifest.Object) (wanted chart.Reference, root string, err error) {
	if spec.SourceRef.Kind != "HelmRepository" {
		root, err = r.sourceRoot(ctx, spec.SourceRef, from, spec.Chart)
		if err == nil {
			wanted.Chart, err = existing(r.confine(ctx, root), root, spec.Chart)
		}
		return wanted, root, err
	}
	wanted, err = r.locateInRepository(spec, from)
	return wanted, "", err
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
		steps = append(steps, renderer.Kustomize.kustomization())
	}
	if common := s.CommonMetadata; len(common.Labels)+len(common.Annotations) > 0 {
		metadata := map[string]map[string]string{"labels": merged(nil, common.Labels), "annotations": merged(nil, common.Annotations)}
		patch, _ := json.Marshal(metadata) // It is only text.
		text := `{"apiVersion": "v1", "kind": "Any", "metadata": ` + strings.Replace(string(patch), "{", `{"name": "any", `, 1) + "}"
		steps = append(steps, types.Kustomization{Patches: []types.Patch{{Patch: text, Target: &types.Selector{}}}})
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

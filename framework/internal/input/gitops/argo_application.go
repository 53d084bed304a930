package gitops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/gobwas/glob"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kustomize/api/types"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

type applicationSpec struct {
	Destination    struct{ Server, Name, Namespace string }
	Source         *applicationSource
	Sources        []applicationSource
	SourceHydrator struct{ DrySource *applicationSource }
	SyncPolicy     struct {
		SyncOptions              []string
		ManagedNamespaceMetadata *struct{ Labels, Annotations map[string]string }
	}
	Project string
}

// all returns its sources. The hydrator only renders its dry source into a branch, which is then synced.
func (s applicationSpec) all() []applicationSource {
	switch {
	case s.SourceHydrator.DrySource != nil:
		return []applicationSource{*s.SourceHydrator.DrySource}
	case len(s.Sources) == 0 && s.Source != nil:
		return []applicationSource{*s.Source}
	}
	return s.Sources
}

func (s applicationSource) isChart() bool {
	return s.Chart != "" || strings.HasPrefix(s.RepoURL, "oci://") && s.Kustomize == nil && s.Directory == nil
}

var errSeveralTools = errors.New("its source has more than one of helm, kustomize and directory, which Argo CD refuses")

func (s applicationSource) hasSeveralTools() bool {
	return s.Helm != nil && s.Kustomize != nil || s.Directory != nil && (s.Helm != nil || s.Kustomize != nil)
}

func (s applicationSource) chart() chart.Reference {
	wanted := chart.Reference{Chart: s.Chart, Repository: s.RepoURL, Version: s.TargetRevision}
	switch {
	case s.Chart == "", strings.HasPrefix(s.RepoURL, "oci://") && strings.HasSuffix(s.RepoURL, "/"+s.Chart):
		wanted.Chart, wanted.Repository = s.RepoURL, ""
	case !strings.Contains(s.RepoURL, "://"):
		wanted.Repository = "oci://" + s.RepoURL
	}
	return wanted
}

// nilIfEmpty makes a block that sets nothing no block at all, so that the folder's files decide the tool.
func nilIfEmpty[T any](block *T) *T {
	if block == nil || isEmpty(reflect.ValueOf(*block)) {
		return nil
	}
	return block
}

func isEmpty(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.Slice, reflect.Map:
		return value.Len() == 0
	case reflect.Struct:
		for _, field := range value.Fields() {
			if !isEmpty(field) {
				return false
			}
		}
		return true
	default:
		return value.IsZero()
	}
}

type applicationSource struct {
	RepoURL, Path, Chart, TargetRevision, Ref string

	Plugin    *struct{ Name string }
	Helm      *helmOptions
	Kustomize *kustomizeOptions
	Directory *directoryOptions

	// written is what an override file patches.
	written []byte
}

func (s *applicationSource) UnmarshalJSON(data []byte) error {
	type fields applicationSource
	err := json.Unmarshal(data, (*fields)(s))
	s.Helm, s.Kustomize, s.Directory, s.written = nilIfEmpty(s.Helm), nilIfEmpty(s.Kustomize), nilIfEmpty(s.Directory), slices.Clone(data)
	return err
}

type kustomizeOptions struct {
	NamePrefix, NameSuffix, Namespace                                                               string
	Images, Components                                                                              []string
	CommonLabels, CommonAnnotations                                                                 map[string]string
	LabelWithoutSelector, LabelIncludeTemplates, IgnoreMissingComponents, CommonAnnotationsEnvsubst bool
	KubeVersion, Version                                                                            string
	Patches                                                                                         []types.Patch
	Replicas                                                                                        []struct {
		Name  string
		Count intstr.IntOrString
	}
}

type directoryOptions struct {
	Recurse          bool
	Include, Exclude string
	Jsonnet          jsonnetOptions
}

const ownCluster = "in-cluster"

func (r *resolver) resolveApplication(ctx context.Context, t *task) error {
	spec, err := specOf[applicationSpec](t.Object)
	if err != nil {
		return err
	}
	if spec.Sources = spec.all(); len(spec.Sources) == 0 {
		return errors.New("it has no source")
	}
	// Before anything is added, so that the task can still be put back whole.
	for _, source := range spec.Sources {
		if !source.isChart() {
			_, err := r.repository(ctx, source.RepoURL, source.TargetRevision, cmp.Or(source.Path, spec.fileIn(source.Ref)))
			if errors.Is(err, errLater) {
				return err
			}
		}
	}
	first := len(r.Units)
	for _, source := range spec.Sources {
		if source.Ref != "" && source.Path+source.Chart == "" {
			continue // It only lends its files to another source.
		}
		unit := t.unit()
		unit.Argo, unit.Namespace, unit.cluster = true, spec.Destination.Namespace, cmp.Or(spec.Destination.Name, spec.Destination.Server)
		if unit.cluster == "" || strings.HasPrefix(unit.cluster, "https://kubernetes.default") {
			unit.cluster = ownCluster
		}
		if slices.Contains(spec.SyncPolicy.SyncOptions, "ServerSideApply=true") {
			unit.Manager = argoManager
		}
		if err := r.unlessSkipped(t, r.resolveSource(ctx, unit, source, spec)); err != nil {
			return err
		}
	}
	r.joinSources(t, spec, first)
	return nil
}

// joinSources lets the last of an Application's sources define an object, and adds the namespace that it manages.
func (r *resolver) joinSources(t *task, spec applicationSpec, first int) {
	later := map[manifest.Identity]bool{}
	for _, unit := range slices.Backward(r.Units[first:]) {
		unit.Overridden = maps.Clone(later)
		unit.Objects = slices.DeleteFunc(unit.Objects, func(o manifest.Object) bool { return later[o.Identity()] })
		for _, o := range unit.Objects {
			later[o.Identity()] = o.GetName() != ""
		}
	}
	metadata := spec.SyncPolicy.ManagedNamespaceMetadata
	if metadata == nil || first == len(r.Units) || !slices.Contains(spec.SyncPolicy.SyncOptions, "CreateNamespace=true") {
		return
	}
	namespace := manifest.Object{Unstructured: &unstructured.Unstructured{}, Source: t.Source}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	namespace.SetName(spec.Destination.Namespace)
	namespace.SetLabels(metadata.Labels)
	namespace.SetAnnotations(metadata.Annotations)
	if !later[namespace.Identity()] && namespace.GetName() != "" {
		unit := t.unit()
		unit.Title, unit.Objects, unit.cluster = unit.Title+"/namespace", []manifest.Object{namespace}, r.Units[first].cluster
		r.Units = slices.Insert(r.Units, first, unit)
	}
}

// expand puts Argo CD's variables into a text.
func (s applicationSource) expand(text string, unit *Unit, spec applicationSpec) string {
	values := map[string]string{
		"$": "$", "ARGOCD_APP_NAME": unit.Name, "ARGOCD_APP_NAMESPACE": unit.Namespace, "ARGOCD_APP_PROJECT_NAME": spec.Project,
		"ARGOCD_APP_SOURCE_REPO_URL": s.RepoURL, "ARGOCD_APP_SOURCE_PATH": s.Path, "ARGOCD_APP_SOURCE_TARGET_REVISION": s.TargetRevision,
	}
	return os.Expand(text, func(name string) string {
		if strings.HasPrefix(name, "ARGOCD_APP_REVISION") {
			return "abcdef0"
		}
		return values[name]
	})
}

func (r *resolver) resolveSource(ctx context.Context, unit *Unit, source applicationSource, spec applicationSpec) error {
	if source.isChart() && source.hasSeveralTools() {
		return errSeveralTools
	}
	if source.isChart() {
		return r.resolveArgoChart(ctx, unit, source, spec, "")
	}
	root, err := r.repository(ctx, source.RepoURL, source.TargetRevision, source.Path)
	if err != nil {
		return err
	}
	ctx = r.confine(ctx, root)
	dir, err := existing(ctx, root, source.Path)
	if err == nil {
		err = r.override(ctx, &source, dir, unit)
	}
	expand := func(text string) string { return source.expand(text, unit, spec) }
	var objects []manifest.Object
	switch {
	case err != nil:
	case source.Plugin != nil:
		err = skipf("it needs the plugin %s", cmp.Or(source.Plugin.Name, "that Argo CD finds for it"))
	case source.hasSeveralTools():
		err = errSeveralTools
	case source.Kustomize != nil, source.Helm == nil && source.Directory == nil && manifest.KustomizationIn(dir) != "":
		options := cmp.Or(source.Kustomize, &kustomizeOptions{})
		options.expand(expand)
		objects, err = r.build(ctx, dir, cmp.Or(options.KubeVersion, r.KubeVersion), func(k *types.Kustomization) error {
			options.edit(k, dir)
			return nil
		})
	case source.Helm != nil, source.Directory == nil && exists(filepath.Join(dir, "Chart.yaml")):
		return r.resolveArgoChart(ctx, unit, source, spec, root)
	default:
		options := cmp.Or(source.Directory, &directoryOptions{})
		r.listSubmodules(ctx, unit, root, source.Path, options.Recurse)
		objects, err = readDirectory(ctx, root, dir, *options, expand)
	}
	if err != nil {
		return err
	}
	objects, unit.Hooks = Sync(objects)
	return r.add(unit, objects)
}

// override applies the files in which Argo CD Image Updater, among others, keeps parameters.
func (r *resolver) override(ctx context.Context, s *applicationSource, dir string, unit *Unit) error {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + unit.Name + ".yaml"} {
		path := filepath.Join(dir, name)
		data, err := manifest.Bytes(ctx, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			data, err = manifest.CheckedText(path, data)
		}
		if err != nil {
			return err
		}
		var fields map[string]any
		if kubeyaml.Unmarshal(data, &fields) != nil || s.patch(fields) != nil {
			return fmt.Errorf("%s cannot be read as an Application's source", path)
		}
		for _, field := range unfollowed(sections[applicationKind], ".source", fields) {
			r.skip(unit.Title, path, skipf("skewwalk does not follow its field %s", field))
		}
	}
	return nil
}

// patch is a JSON merge patch that cannot move the source. Argo CD reads the outcome over the old source,
// so an item of a list keeps the fields that its replacement leaves out.
func (s *applicationSource) patch(fields map[string]any) error {
	text, err := json.Marshal(fields)
	if err != nil || len(fields) == 0 {
		return err
	}
	patched := *s
	if patched.Helm != nil {
		patched.Helm.ValuesObject = nil
	}
	if text, err = jsonpatch.MergePatch(s.written, text); err == nil {
		err = json.Unmarshal(text, &patched)
	}
	patched.RepoURL, patched.Path, patched.Chart, patched.TargetRevision = s.RepoURL, s.Path, s.Chart, s.TargetRevision
	*s = patched
	return err
}

func (o *kustomizeOptions) expand(expand func(string) string) {
	for n, image := range o.Images {
		o.Images[n] = expand(image)
	}
	for key, value := range o.CommonLabels {
		o.CommonLabels[key] = expand(value)
	}
	for key, value := range o.CommonAnnotations {
		if o.CommonAnnotationsEnvsubst {
			o.CommonAnnotations[key] = expand(value)
		}
	}
}

func (o *kustomizeOptions) edit(k *types.Kustomization, dir string) {
	k.Namespace, k.NamePrefix = cmp.Or(o.Namespace, k.Namespace), cmp.Or(o.NamePrefix, k.NamePrefix)
	k.NameSuffix, k.CommonAnnotations = cmp.Or(o.NameSuffix, k.NameSuffix), merged(k.CommonAnnotations, o.CommonAnnotations)
	k.Patches = append(k.Patches, o.Patches...)
	addComponents(k, dir, o.Components, o.IgnoreMissingComponents)
	if o.LabelWithoutSelector {
		k.Labels = append(k.Labels, types.Label{Pairs: o.CommonLabels, IncludeTemplates: o.LabelIncludeTemplates})
	} else {
		k.CommonLabels = merged(k.CommonLabels, o.CommonLabels) //nolint:staticcheck // "kustomize edit add label" writes it.
	}
	for _, replicas := range o.Replicas {
		k.Replicas = append(k.Replicas, types.Replica{Name: replicas.Name, Count: int64(replicas.Count.IntValue())})
	}
	for _, image := range o.Images {
		parsed := parseImage(image)
		var old types.Image
		if n := slices.IndexFunc(k.Images, func(other types.Image) bool { return other.Name == parsed.Name }); n >= 0 {
			old = k.Images[n]
			k.Images = slices.Delete(k.Images, n, n+1)
		}
		for part, kept := range map[*string]string{&parsed.NewName: old.NewName, &parsed.NewTag: old.NewTag, &parsed.Digest: old.Digest} {
			if *part == "*" {
				*part = kept
			}
		}
		k.Images = append(k.Images, parsed)
		slices.SortStableFunc(k.Images, func(a, b types.Image) int { return cmp.Compare(a.Name, b.Name) }) // One may rename another's.
	}
}

// parseImage reads [OLD=]NAME[:TAG][@DIGEST], as "kustomize edit set image" does.
func parseImage(text string) types.Image {
	old, name, renamed := strings.Cut(text, "=")
	if !renamed {
		name = old
	}
	var image types.Image
	name, image.Digest, _ = strings.Cut(name, "@")
	colon := strings.LastIndex(name, ":")
	if colon > strings.LastIndex(name, "/") {
		name, image.NewTag = name[:colon], name[colon+1:]
	}
	image.Name = name
	if renamed {
		image.Name, image.NewName = old, name
	}
	return image
}

// matches lets * cross folders. A pattern that is malformed matches nothing.
func matches(pattern, path string) bool {
	compiled, err := glob.Compile(pattern)
	return err == nil && compiled.Match(path)
}

func readDirectory(ctx context.Context, root, dir string, options directoryOptions, expand func(string) string) ([]manifest.Object, error) {
	var all []manifest.Object
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != dir && (!options.Recurse || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		relative, _ := filepath.Rel(dir, path) // It lies below.
		extension := filepath.Ext(path)
		switch {
		case options.Include != "" && !matches(options.Include, relative), options.Exclude != "" && matches(options.Exclude, relative):
		case extension == ".jsonnet":
			objects, err := options.Jsonnet.evaluate(ctx, root, dir, path, expand)
			all = append(all, objects...)
			return err
		case slices.Contains([]string{".yaml", ".yml", ".json"}, extension):
			data, _ := manifest.Bytes(ctx, path) // Decoding it reports a failure.
			if !strings.Contains(string(data), "+argocd:skip-file-rendering") {
				objects, err := decodeLikelyManifest(ctx, path)
				all = append(all, objects...)
				return err
			}
		}
		return nil
	})
	return all, err
}

// keepOneCluster skips what goes to other clusters than Argo CD's own or, if nothing goes there, than the first.
func (r *resolver) keepOneCluster() {
	chosen := ""
	for _, unit := range r.Units {
		if (unit.Release != nil || len(unit.Objects) > 0) && (chosen == "" || unit.cluster == ownCluster) {
			chosen = cmp.Or(unit.cluster, chosen)
		}
	}
	r.Units = slices.DeleteFunc(r.Units, func(unit *Unit) bool {
		elsewhere := unit.cluster != "" && unit.cluster != chosen && (unit.Release != nil || len(unit.Objects) > 0)
		if elsewhere {
			r.skip(unit.Title, unit.Source, excludedf("it goes to the cluster %s, and this walk is of %s", unit.cluster, chosen))
		}
		return elsewhere
	})
}

package gitops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// fluxSpec is what Kustomizations and HelmReleases share.
type fluxSpec struct {
	Suspend         bool
	KubeConfig      *struct{}
	TargetNamespace string
	DependsOn       []reference
	CommonMetadata  struct{ Labels, Annotations map[string]string }
}

func (s fluxSpec) check() error {
	switch {
	case s.Suspend:
		return excludedf("it is suspended")
	case s.KubeConfig != nil:
		return excludedf("it goes to another cluster")
	}
	return nil
}

func (s fluxSpec) addMetadata(o manifest.Object) {
	if len(s.CommonMetadata.Labels) > 0 {
		o.SetLabels(merged(o.GetLabels(), s.CommonMetadata.Labels))
	}
	if len(s.CommonMetadata.Annotations) > 0 {
		o.SetAnnotations(merged(o.GetAnnotations(), s.CommonMetadata.Annotations))
	}
}

func merged(first, second map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, first)
	maps.Copy(both, second)
	return both
}

type kustomizationSpec struct {
	fluxSpec
	SourceRef               reference
	Path                    string
	Components              []string
	IgnoreMissingComponents bool
	PostBuild               struct {
		Substitute         map[string]string
		SubstituteFrom     []reference
		SubstituteStrategy string
	}
}

func (r *resolver) resolveKustomization(ctx context.Context, t *task) error {
	spec, err := specOf[kustomizationSpec](t.Object)
	if err := cmp.Or(err, spec.check()); err != nil {
		return err
	}
	applied := t.Object
	variables, err := r.variablesOf(applied, spec)
	if err == nil && t.Identity() == r.root {
		applied, spec, variables, err = r.appliedByItself(t.Object, spec, variables)
	}
	if err != nil {
		return err
	}
	root, err := r.sourceRoot(ctx, spec.SourceRef, t.Object, spec.Path)
	if err != nil {
		return err
	}
	ctx = r.confine(ctx, root)
	dir, err := existing(ctx, root, spec.Path)
	if err != nil {
		return err
	}
	unit, source := t.unit(), r.known[spec.SourceRef.identity(sourceGroup, t.Object)]
	if source.Unstructured != nil && manifest.KustomizationIn(dir) == "" {
		if wanted, _, _ := unstructured.NestedBool(source.Object, "spec", "recurseSubmodules"); wanted {
			r.listSubmodules(ctx, unit, root, spec.Path, true)
		}
	}
	resources, err := r.generatedResources(ctx, root, dir, source)
	if err != nil {
		return err
	}
	built, err := r.build(ctx, dir, r.KubeVersion, func(k *types.Kustomization) error {
		k.Resources = append(k.Resources, resources...)
		err := r.generateKustomization(k, applied)
		addComponents(k, dir, spec.Components, spec.IgnoreMissingComponents)
		return err
	})
	if err != nil {
		return err
	}
	var objects []manifest.Object
	for _, object := range slices.DeleteFunc(built, ignoredByFlux) {
		object, err := variables.substitute(object)
		if isUnresolved(err) {
			r.skipObject(object, err)
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w", object.Source, err)
		}
		spec.addMetadata(object)
		objects = append(objects, object)
		if t.Identity() == r.root && !Deploys(object) {
			delete(r.known, object.Identity()) // It was known without the root's patches and variables.
		}
	}
	objects = slices.DeleteFunc(objects, ignoredByFlux) // A variable or the common metadata may have marked more.
	manifest.Sort(objects)
	unit.Manager = fluxManager
	return r.add(unit, objects)
}

// generatedFields is what Flux's generator takes from a spec, but for the components.
var generatedFields = []string{
	"targetNamespace", "namePrefix", "nameSuffix", "patches", "patchesStrategicMerge", "patchesJson6902", "images", "buildMetadata",
}

// generateKustomization has Flux's own generator add a Kustomization's spec to a folder's kustomization. The generator
// reads only from a disk, and gets a copy there, since the folder's own file may be absent or in another encoding.
func (r *resolver) generateKustomization(k *types.Kustomization, o manifest.Object) error {
	spec, _ := o.Object["spec"].(map[string]any)
	if !slices.ContainsFunc(generatedFields, func(field string) bool { return spec[field] != nil }) {
		return nil
	}
	text, err := json.Marshal(k)
	if err := cmp.Or(err, os.WriteFile(filepath.Join(r.Scratch, "kustomization.yaml"), text, 0o600)); err != nil {
		return err
	}
	asked := o.DeepCopy()
	unstructured.RemoveNestedField(asked.Object, "spec", "components") // It would look for them beside the copy.
	if text, _, _, err = fluxkustomize.NewGenerator("", *asked).GenerateManifest(r.Scratch); err != nil {
		return errors.New("a field of its spec has the wrong type") // The cause quotes the value.
	}
	ownMetadata := k.BuildMetadata
	if err = k.Unmarshal(text); len(k.Resources) == 0 { // Flux asks for annotations only so that the file is not empty.
		k.BuildMetadata = ownMetadata
	}
	return err
}

func addComponents(k *types.Kustomization, dir string, components []string, ignoreMissing bool) {
	k.Components = slices.DeleteFunc(append(k.Components, components...), func(component string) bool {
		return ignoreMissing && !download.IsRemote(component) && manifest.KustomizationIn(filepath.Join(dir, component)) == ""
	})
}

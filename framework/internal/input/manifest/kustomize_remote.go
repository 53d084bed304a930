package manifest

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/internal/textfile"
)

// ErrReadsOutside is wrapped when a build leaves its Root.
var ErrReadsOutside = errors.New("reads a file outside the repository that was fetched")

var remoteResource = regexp.MustCompile(`^([a-z+]+://|git::|[\w.-]+@[\w.-]+:|github\.com[/:])`)

func (w *watchedFiles) editKustomization(path string, data []byte) ([]byte, error) {
	text, err := textfile.ToUTF8(data)
	var k types.Kustomization
	if err != nil || k.Unmarshal(text) != nil {
		return text, err // Kustomize will say what is wrong with it.
	}
	if w.ownSchema = w.ownSchema || len(k.OpenAPI) > 0; w.build.Remote == nil {
		return text, nil
	}
	k.FixKustomization()
	if filepath.Dir(path) == w.top && w.build.Edit != nil {
		if w.problem = w.build.Edit(&k); w.problem != nil {
			return nil, w.problem
		}
		k.FixKustomization()
	}
	if w.problem = w.keepInside(k, path); w.problem != nil {
		return nil, w.problem
	}
	if w.problem = errors.Join(w.fetchInto(&k, path), w.renderInto(&k, path)); w.problem != nil {
		return nil, w.problem
	}
	if k.CheckEmpty() != nil {
		return []byte("resources: []"), nil // Kustomize takes this, but not a file without a field.
	}
	return kubeyaml.Marshal(k)
}

// make returns the name of a file that exists only in this build, beside a kustomization.
func (w *watchedFiles) make(beside string, data []byte) string {
	name := fmt.Sprintf("fetched-%d.yaml", len(w.made))
	w.made[filepath.Join(filepath.Dir(beside), name)] = data
	return name
}

// CleanedAbs is how kustomize tells a file from a folder.
func (w *watchedFiles) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if _, isMade := w.made[path]; isMade {
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	}
	return w.FileSystem.CleanedAbs(path)
}

// fetchInto leaves kustomize no URL, since it would fetch past the cache and the mirrors.
func (w *watchedFiles) fetchInto(k *types.Kustomization, path string) (err error) {
	isRemote := func(entry string) bool {
		return remoteResource.MatchString(entry) && !w.Exists(filepath.Join(filepath.Dir(path), entry))
	}
	fetch := func(entry *string, isResource bool) {
		if isRemote(*entry) && err == nil {
			var data []byte
			data, err = w.build.Remote(Shown(path), *entry, isResource)
			*entry = w.make(path, data)
		}
	}
	for n := range k.Resources {
		fetch(&k.Resources[n], true)
	}
	for n := range k.Patches {
		fetch(&k.Patches[n].Path, false)
	}
	for _, list := range [][]string{k.Crds, k.Configurations, k.Transformers, k.Generators, k.Validators} {
		for n := range list {
			fetch(&list[n], false)
		}
	}
	for _, generator := range k.ConfigMapGenerator {
		for n, source := range generator.FileSources {
			key, url, named := strings.Cut(source, "=")
			if !named || isRemote(source) {
				key, url = filepath.Base(source), source
			}
			if isRemote(url) {
				fetch(&url, false)
				generator.FileSources[n] = key + "=" + url
			}
		}
	}
	for n := 0; n < len(k.Components) && err == nil; n++ {
		if isRemote(k.Components[n]) {
			k.Components[n], err = w.fetchComponent(path, k.Components[n])
		}
	}
	return err
}

// fetchComponent returns a component's folder as a kustomization must name it.
func (w *watchedFiles) fetchComponent(path, url string) (string, error) {
	if w.build.Edit != nil { // Such a build may read any file, and so could the component.
		return "", fmt.Errorf("%s has a component from elsewhere, which %w", Shown(path), ErrNeedsPlugin)
	}
	root, dir, err := w.build.Component(url)
	if err != nil {
		return "", err
	}
	w.components = append(w.components, root)
	return filepath.Rel(filepath.Dir(path), dir)
}

func isIn(root, path string) bool { return strings.HasPrefix(path+"/", root+"/") }

// componentOf returns the repository of the fetched component that holds a path, or "".
func (w *watchedFiles) componentOf(path string) string {
	if n := slices.IndexFunc(w.components, func(root string) bool { return isIn(root, path) }); n >= 0 {
		return w.components[n]
	}
	return ""
}

// keepInside refuses a fetched component that names a folder outside its repository. Kustomize does that for files.
func (w *watchedFiles) keepInside(k types.Kustomization, path string) error {
	root := w.componentOf(path)
	leaves := func(entry string) bool { return !isIn(root, filepath.Join(filepath.Dir(path), entry)) }
	if root != "" && (len(k.HelmCharts) > 0 || slices.ContainsFunc(slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers, k.Validators), leaves)) {
		return fmt.Errorf("%s %w", Shown(path), ErrReadsOutside)
	}
	return nil
}

func (w *watchedFiles) renderInto(k *types.Kustomization, path string) error {
	for _, chart := range k.HelmCharts {
		data, err := w.build.Chart(filepath.Dir(path), chart, ptr.Deref(k.HelmGlobals, types.HelmGlobals{}))
		if err != nil {
			return fmt.Errorf("%s: %w", Shown(path), err)
		}
		k.Resources = append(k.Resources, w.make(path, data))
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
	return nil
}

package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

// remoteResource ignores case, as kustomize does.
var remoteResource = regexp.MustCompile(`(?i)^([a-z+]+://|git::|[\w.-]+@[\w.-]+:|git@|github\.com[/:])`)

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
	if slices.Contains(w.pluginFolders, filepath.Dir(path)) {
		keepAllInOrder(&k)
	}
	if w.problem = w.keepInside(k, path); w.problem != nil {
		return nil, w.problem
	}
	if w.problem = errors.Join(w.fetchInto(&k, path), w.renderInto(&k, path)); w.problem != nil {
		return nil, w.problem
	}
	// Kustomize refuses a file without a field, which is what empty lists would leave.
	return json.Marshal(struct {
		types.Kustomization
		Resources []string `json:"resources"`
	}{k, append([]string{}, k.Resources...)})
}

// make returns the name of a file that exists only in this build. It is in every folder,
// since a plugin reads from that of the kustomization that uses it.
func (w *watchedFiles) make(data []byte) string {
	name := fmt.Sprintf("skewwalk-fetched-%d.yaml", len(w.made))
	w.made[name] = data
	return name
}

// CleanedAbs is how kustomize tells a file from a folder.
func (w *watchedFiles) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if _, isMade := w.made[filepath.Base(path)]; isMade {
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	}
	dir, name, err := w.FileSystem.CleanedAbs(path)
	if own := filesys.ConfirmedDir(filepath.Dir(path)); err == nil && isKustomizationFile(path) && dir.HasPrefix(own) {
		return own, filepath.Base(path), nil // One that is a link keeps the name by which ReadFile knows it.
	}
	return dir, name, err
}

// fetchInto leaves kustomize no URL, since it would fetch past the cache and the mirrors.
func (w *watchedFiles) fetchInto(k *types.Kustomization, path string) (err error) {
	isRemote := func(entry string) bool {
		if !remoteResource.MatchString(entry) {
			return false
		}
		info, err := os.Stat(filepath.Join(filepath.Dir(path), entry))
		return err != nil || info.IsDir() || strings.Contains(entry, "://") // Of such names, kustomize reads only a file's from the disk.
	}
	fetch := func(entry string, isResource bool) string {
		if !isRemote(entry) || err != nil {
			return entry
		}
		if scheme, rest, found := strings.Cut(entry, "://"); found {
			entry = strings.ToLower(scheme) + "://" + rest
		}
		var data []byte
		data, err = w.build.Remote(Shown(path), entry, isResource)
		return w.make(data)
	}
	for n := range k.Resources {
		k.Resources[n] = fetch(k.Resources[n], true)
	}
	for _, patches := range [][]types.Patch{k.Patches, k.PatchesJson6902} { //nolint:staticcheck // Users' files still have it.
		for n := range patches {
			patches[n].Path = fetch(patches[n].Path, false)
		}
	}
	merges := k.PatchesStrategicMerge //nolint:staticcheck // Users' files still have it.
	for n := range merges {
		merges[n] = types.PatchStrategicMerge(fetch(string(merges[n]), false))
	}
	for n := range k.Replacements {
		k.Replacements[n].Path = fetch(k.Replacements[n].Path, false)
	}
	if schema, isSet := k.OpenAPI["path"]; isSet {
		k.OpenAPI["path"] = fetch(schema, false)
	}
	lists := [][]string{k.Crds, k.Configurations, k.Transformers, k.Generators, k.Validators}
	for _, generator := range sourcesOf(k) {
		lists = append(lists, generator.EnvSources)
		for n, source := range generator.FileSources {
			key, url, named := strings.Cut(source, "=")
			if !named || isRemote(source) {
				key, url = filepath.Base(source), source
			}
			if isRemote(url) {
				generator.FileSources[n] = key + "=" + fetch(url, false)
			}
		}
	}
	for _, list := range lists {
		for n := range list {
			list[n] = fetch(list[n], false)
		}
	}
	for _, list := range [][]string{k.Transformers, k.Generators, k.Validators} {
		for n := 0; n < len(list) && err == nil; n++ {
			list[n], err = w.pluginEntry(path, list[n])
		}
	}
	for n := 0; n < len(k.Components) && err == nil; n++ {
		if isRemote(k.Components[n]) {
			k.Components[n], err = w.fetchComponent(path, k.Components[n])
		}
	}
	return err
}

func sourcesOf(k *types.Kustomization) (all []types.KvPairSources) {
	for _, generator := range k.ConfigMapGenerator {
		all = append(all, generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		all = append(all, generator.KvPairSources)
	}
	return all
}

// fetchComponent returns a component's folder as a kustomization must name it.
func (w *watchedFiles) fetchComponent(path, url string) (string, error) {
	if w.build.Edit != nil { // Such a build may read the whole repository, and so could the component.
		return "", fmt.Errorf("%s has a component from elsewhere, which %w", Shown(path), ErrNeedsPlugin)
	}
	root, dir, err := w.build.Component(url)
	if err == nil {
		err = download.Roots{root}.Check(dir)
	}
	if err != nil {
		return "", err
	}
	w.components = append(w.components, root)
	return filepath.Rel(filepath.Dir(path), dir)
}

// componentOf returns the repository of the fetched component that holds a path, or "".
func (w *watchedFiles) componentOf(path string) string {
	if n := slices.IndexFunc(w.components, func(root string) bool { return download.IsIn(root, path) }); n >= 0 {
		return w.components[n]
	}
	return ""
}

// keepInside refuses a fetched component that names a folder outside its repository. Kustomize does that for files.
func (w *watchedFiles) keepInside(k types.Kustomization, path string) error {
	root := w.componentOf(path)
	if root == "" {
		return nil
	}
	if len(k.HelmCharts) > 0 {
		return fmt.Errorf("%s is a component from elsewhere with helmCharts, which %w", Shown(path), ErrNeedsPlugin)
	}
	for _, entry := range slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers, k.Validators) {
		if err := (download.Roots{root}).Check(filepath.Join(filepath.Dir(path), entry)); err != nil {
			return fmt.Errorf("%s: %w", Shown(path), err)
		}
	}
	return nil
}

func (w *watchedFiles) renderInto(k *types.Kustomization, path string) error {
	for _, chart := range k.HelmCharts {
		data, err := w.build.Chart(filepath.Dir(path), chart, ptr.Deref(k.HelmGlobals, types.HelmGlobals{}))
		if err != nil {
			return fmt.Errorf("%s: %w", Shown(path), err)
		}
		k.Resources = append(k.Resources, w.make(data))
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
	return nil
}

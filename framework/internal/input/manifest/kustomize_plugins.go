package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/kio/filters"
)

var (
	// pluginFile is the fields in which the builtin plugins name files. Kustomize reads them without regard to case.
	pluginFile = regexp.MustCompile(`(?i)^(paths?|targetFilePath|files|envs?|replacements)$`)
	// pluginURL may follow the key that a generator gives the file.
	pluginURL = regexp.MustCompile(`(?i)^(?:([\w.-]+)=)?(https?)(://.*)$`)
)

// pluginEntry is fetchInto for one of a kustomization's generators, transformers or validators: a file, a folder or a configuration.
// A folder is built first, since its kustomization can put a URL into a configuration that had none.
func (w *watchedFiles) pluginEntry(file, entry string) (string, error) {
	folder := filepath.Join(filepath.Dir(file), entry)
	if KustomizationIn(folder) == "" {
		documents, _ := parse(file, []byte(entry)) // A file's name is no configuration.
		text, err := w.fetchForPlugins(file, []byte(entry), documents)
		return string(text), err
	}
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return "", err
	}
	outer := w.pluginFolders
	if slices.Contains(outer, folder) {
		return "", fmt.Errorf("%s: the plugins of %s are in a cycle", Shown(file), entry)
	}
	w.pluginFolders = append(outer, folder)
	text, err := w.run(folder, resmap.ResMap.AsYaml)
	w.pluginFolders = outer
	return w.make(text), err
}

// keepAllInOrder makes the build of a folder of plugins give what kustomize collects from it.
func keepAllInOrder(k *types.Kustomization) {
	k.SortOptions = &types.SortOptions{Order: types.FIFOSortOrder}
	if k.CommonAnnotations == nil {
		k.CommonAnnotations = map[string]string{}
	}
	k.CommonAnnotations[filters.LocalConfigAnnotation] = "false"
}

// fetchForPlugins is fetchInto for a text that may configure builtin plugins. It leaves any other as it is.
func (w *watchedFiles) fetchForPlugins(file string, text []byte, documents []document) (_ []byte, err error) {
	objects, changed := objectsOf(file, documents), false
	for _, object := range objects {
		if w.build.Remote == nil || object.GetAPIVersion() != "builtin" {
			continue
		}
		replaceFiles(object.Object, "", func(field, name string) string {
			parts := pluginURL.FindStringSubmatch(name)
			if parts == nil || err != nil {
				return name
			}
			var data []byte
			data, err = w.build.Remote(Shown(file), strings.ToLower(parts[2])+parts[3], false)
			if name, changed = w.make(data), true; strings.EqualFold(field, "files") {
				return cmp.Or(parts[1], path.Base(parts[3])) + "=" + name
			}
			return name
		})
	}
	if err != nil || !changed {
		return text, err
	}
	text = nil
	for _, object := range objects {
		document, err := json.Marshal(object.Object)
		if err != nil {
			return nil, err
		}
		text = slices.Concat(text, []byte("---\n"), document, []byte("\n"))
	}
	return text, nil
}

func replaceFiles(value any, field string, replace func(field, name string) string) any {
	switch value := value.(type) {
	case string:
		return replace(field, value)
	case []any:
		for n := range value {
			value[n] = replaceFiles(value[n], field, replace)
		}
	case map[string]any:
		for key := range value {
			if pluginFile.MatchString(key) {
				value[key] = replaceFiles(value[key], key, replace)
			}
		}
	}
	return value
}

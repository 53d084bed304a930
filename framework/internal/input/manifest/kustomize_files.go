package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/skewwalk/skewwalk/internal/textfile"
)

// watchedFiles gives kustomize's input our encodings, limits and line numbers,
// and learns which values its errors must not show. It never writes to the disk.
type watchedFiles struct {
	filesys.FileSystem
	build Build
	// top is the real path of the folder that is built.
	top string
	// problem is in the file read last, and so explains a failure that follows.
	problem error
	// outside is the first attempt to read what lies outside the build's roots.
	outside error
	secrets []string
	// read is every object as its file has it, by kind.
	read map[string][]Object
	// made holds, by name, the files that stand for what was fetched or rendered.
	made      map[string][]byte
	ownSchema bool
	// components holds the repositories that components were fetched from.
	components []string
	// pluginFolders holds the real paths of those that are being built, the innermost last.
	pluginFolders []string
}

func (w *watchedFiles) ReadFile(path string) ([]byte, error) {
	if path == filepath.Join(w.top, "kustomization.yaml") && w.build.Edit != nil && KustomizationIn(w.top) == "" {
		return w.editKustomization(path, []byte("resources: []"))
	}
	if data, isMade := w.made[filepath.Base(path)]; isMade {
		if bytes.Contains(data, []byte("builtin")) {
			documents, _ := parse(path, data) // Kustomize reports what it cannot read.
			data, w.problem = w.fetchForPlugins(KustomizationIn(filepath.Dir(path)), data, documents)
			return data, w.problem
		}
		return data, nil
	}
	if info, err := os.Stat(path); err != nil {
		return nil, err // Kustomize tries several names.
	} else if info.IsDir() {
		return w.FileSystem.ReadFile(path)
	}
	if w.componentOf(path) == "" { // Kustomize keeps a component to its own folder.
		if err := w.build.Roots.Check(path); err != nil {
			w.outside = cmp.Or(w.outside, err)
			return nil, err
		}
	}
	data, err := readFile(path)
	w.problem = err
	if err != nil {
		return nil, err
	}
	shown := Shown(path)
	documents, err := parse(shown, data)
	if errors.Is(err, errLimit) {
		w.problem = err
		return nil, err
	}
	if !manifestName.MatchString(path) && !isKustomizationFile(path) {
		w.noteAssignments(strings.Split(string(data), "\n"))
	} else {
		w.problem = err // Not yet an error: a generator takes any file.
	}
	for _, doc := range documents {
		w.noteSecrets(doc.value, false)
	}
	switch {
	case isKustomizationFile(path) && err == nil:
		return w.editKustomization(path, data)
	case slices.ContainsFunc(documents, func(d document) bool { return looksLikeManifest(d.value) }):
		for _, object := range objectsOf(shown, documents) {
			w.read[object.GetKind()] = append(w.read[object.GetKind()], object)
		}
		if data, err = textfile.ToUTF8(data); err != nil {
			return nil, err
		}
		data, w.problem = w.fetchForPlugins(path, data, documents)
		return data, w.problem
	}
	return data, nil
}

// sourceOf finds the file and line from which kustomize made an object.
func (w *watchedFiles) sourceOf(built Object) string {
	candidates := w.read[built.GetKind()]
	for _, matches := range []func(Object) bool{
		func(o Object) bool { return o.GetName() == built.GetName() && o.GetNamespace() == built.GetNamespace() },
		func(o Object) bool { return o.GetName() == built.GetName() },
		func(o Object) bool { return strings.Contains(built.GetName(), o.GetName()) },
	} {
		n := slices.IndexFunc(candidates, matches)
		if n >= 0 {
			return candidates[n].Source
		}
	}
	return Shown(cmp.Or(KustomizationIn(w.top), w.top))
}

func (w *watchedFiles) noteAssignments(lines []string) {
	for _, line := range lines {
		_, value, _ := strings.Cut(line, "=")
		w.secrets = append(w.secrets, strings.TrimSpace(line), strings.TrimSpace(value))
	}
}

func (w *watchedFiles) noteSecrets(value any, secret bool) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			w.noteSecrets(child, secret || slices.Contains([]string{"data", "stringData", "literals", "value"}, key))
		}
	case []any:
		for _, child := range value {
			w.noteSecrets(child, secret)
		}
	default:
		if secret {
			w.noteAssignments(strings.Split(fmt.Sprint(value), "\n"))
		}
	}
}

// quotedInput is where kustomize begins to print a whole object, patch or line.
var quotedInput = regexp.MustCompile(`(?s)(\n|\\n|\{|map\[|\[patch|bytes|literal sources).*`)

func (w *watchedFiles) withoutSecrets(message string) string {
	const shortest = 4 // Shorter values are in every message by chance.
	message = quotedInput.ReplaceAllStringFunc(message, func(cut string) string {
		if strings.HasPrefix(cut, "literal sources") {
			return "literals: each must be KEY=VALUE, with a key of its own"
		}
		return "... (kubectl kustomize shows the rest, which may hold secrets)"
	})
	slices.SortFunc(w.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range w.secrets {
		if len(secret) >= shortest {
			message = strings.ReplaceAll(message, secret, "(hidden)")
		}
	}
	return message
}

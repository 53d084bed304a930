package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/skewwalk/skewwalk/internal/textfile"
)

var errKustomization = errors.New("this is a kustomization: give its folder to -k")

// Kustomize returns the objects that "kubectl kustomize dir" prints. The line in
// an object's Source is a line of that output.
func Kustomize(dir string) ([]Object, error) {
	files := &watchedFiles{FileSystem: filesys.MakeFsOnDisk()}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	resources, err := krusty.MakeKustomizer(options).Run(files, dir)
	var rendered []byte
	if err == nil {
		rendered, err = resources.AsYaml()
	}
	switch {
	case err != nil && files.problem != nil:
		return nil, files.problem
	case err != nil:
		// Not wrapped: the cause would carry the values along.
		return nil, fmt.Errorf("kustomize %s: %s", dir, files.withoutSecrets(err.Error()))
	}
	return Read("kustomize "+dir, bytes.NewReader(rendered))
}

func isKustomization(fields map[string]any) bool {
	apiVersion, _ := fields["apiVersion"].(string)
	return strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/")
}

func isKustomizationFile(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// checkOnlyLists lets a folder be read past a kustomization that changes
// nothing. Past any other, we would test objects that the user never deploys.
func checkOnlyLists(path string, kustomization map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(kustomization)) {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "resources"}, key) {
			return fmt.Errorf("%s changes the objects beside it (%s): %w", path, key, errKustomization)
		}
	}
	return nil
}

// watchedFiles gives kustomize's input our encodings, limits and line numbers,
// and learns which values its errors must not show.
type watchedFiles struct {
	filesys.FileSystem
	// problem is in the file read last, and so explains a failure that follows.
	problem error
	secrets []string
}

func (w *watchedFiles) ReadFile(path string) ([]byte, error) {
	if !w.Exists(path) || w.IsDir(path) {
		return w.FileSystem.ReadFile(path) // Kustomize tries several names.
	}
	data, err := readFile(path)
	if w.problem = err; err != nil {
		return nil, err
	}
	documents, err := parse(path, data)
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
	if isKustomizationFile(path) || slices.ContainsFunc(documents, func(d document) bool { return looksLikeManifest(d.value) }) {
		return textfile.ToUTF8(data)
	}
	return data, nil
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

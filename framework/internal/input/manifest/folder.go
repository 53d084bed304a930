package manifest

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ReadPath returns the objects in a file, or in a folder and those below it, in
// order of name. In a folder, a file with no manifest in it is passed over.
func ReadPath(path string) ([]Object, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.IsDir() {
		return Read(path, file)
	}
	reader := &folderReader{root: path, visited: map[string]bool{}}
	if err := reader.visit(path); err != nil {
		return nil, err
	}
	if len(reader.objects) == 0 {
		return nil, fmt.Errorf("%s %w in any .yaml, .yml or .json file", path, ErrNoObjects)
	}
	return reader.objects, nil
}

type folderReader struct {
	root    string
	objects []Object
	size    int
	// visited has real paths, so that links make neither loops nor duplicates.
	visited map[string]bool
}

var (
	// toolLitter is what version control, editors and archivers leave, and prose.
	toolLitter      = regexp.MustCompile(`(?i)^(\.git|\.hg|\.svn|__MACOSX|\._.*|\.?#.*|.*(~|\.(bak|orig|rej|old|swp|md)))$`)
	manifestName    = regexp.MustCompile(`(?i)\.(ya?ml|json)$`)
	manifestOpening = regexp.MustCompile(`^(\s*(#.*|---.*)?\n)*(\{\s*")?(apiVersion|kind)"?\s*:`)
	manifestKey     = regexp.MustCompile(`apiVersion|metadata`)
)

func (f *folderReader) visit(path string) error {
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		target, err = filepath.Abs(target)
	}
	if err != nil {
		return fmt.Errorf("following %s: %w", path, err)
	}
	info, err := os.Stat(target)
	switch {
	case err != nil:
		return err
	case f.visited[target]:
		return nil
	case info.IsDir():
		f.visited[target] = true
		return f.visitFolder(path)
	case !info.Mode().IsRegular():
		return nil
	case manifestName.MatchString(path):
		f.visited[target] = true
		return f.visitFile(path)
	}
	return refuseMisnamed(path)
}

func (f *folderReader) visitFolder(dir string) error {
	if IsChart(dir) {
		return fmt.Errorf("%s is a Helm chart: give it as --helm %[1]s, or its repository to --gitops", dir)
	}
	if changesObjects(dir, f.root) {
		return fmt.Errorf("%s is a kustomization, which changes what it lists: give it, or the overlay that you deploy, as -k %[1]s", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if toolLitter.MatchString(entry.Name()) {
			continue
		}
		if err := f.visit(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// FlagFor says which flag takes a folder.
func FlagFor(dir string) string {
	switch {
	case IsChart(dir):
		return "it is a Helm chart, so give it as --helm " + dir
	case KustomizationIn(dir) != "":
		return "it is a kustomization, so give it as -k " + dir
	}
	return "if it holds manifests, give it as -f " + dir
}

// IsChart reports whether a folder is a Helm chart with something to render.
func IsChart(dir string) bool {
	description, err := readFile(filepath.Join(dir, "Chart.yaml"))
	if err != nil {
		return false
	}
	return bytes.Contains(description, []byte("dependencies:")) ||
		slices.ContainsFunc([]string{"templates", "charts", "crds", "requirements.yaml"}, func(name string) bool {
			_, err := os.Stat(filepath.Join(dir, name))
			return err == nil
		})
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readLimited(path, file)
}

func (f *folderReader) visitFile(path string) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	f.size += len(data)
	if f.size > MaxFolderSize {
		return fmt.Errorf("%s: the folder's files are together %w of %d MiB", path, errLimit, MaxFolderSize>>20)
	}
	objects, err := DecodeIfManifest(path, data)
	if err != nil {
		return err
	}
	f.objects = append(f.objects, objects...)
	return Check(objects)
}

// DecodeFile is DecodeIfManifest for a file on the disk.
func DecodeFile(path string) ([]Object, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return DecodeIfManifest(path, data)
}

// DecodeIfManifest is Decode for a file that was found in a folder, and may be no manifest.
func DecodeIfManifest(path string, data []byte) ([]Object, error) {
	documents, err := parse(path, data)
	if err != nil && strings.EqualFold(filepath.Ext(path), ".json") && !manifestKey.Match(ascii(data)) {
		return nil, nil // Editors' settings are JSON with comments.
	}
	if err != nil || isKustomizationFile(path) {
		return nil, err
	}
	// One manifest makes the file a manifest: a stray --- must not cut half off.
	if !slices.ContainsFunc(documents, func(d document) bool { return looksLikeManifest(d.value) }) {
		return nil, nil
	}
	return objectsOf(path, documents), nil
}

// ascii is enough of a decoding to look for keys in text that may be UTF-16 or cut off.
func ascii(data []byte) []byte {
	return slices.DeleteFunc(bytes.Clone(data), func(b byte) bool { return b == 0 || b > 0x7f })
}

// refuseMisnamed speaks up for a manifest that kubectl would pass over.
func refuseMisnamed(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	opening, err := io.ReadAll(io.LimitReader(file, 8<<10))
	if err != nil {
		return err
	}
	opening = ascii(opening)
	if manifestOpening.Match(opening) && bytes.Contains(opening, []byte("metadata")) {
		return fmt.Errorf("%s looks like a manifest, but only .yaml, .yml and .json files are read: rename it, or move it out", path)
	}
	return nil
}

// looksLikeManifest is true of broken manifests too, so that they are reported.
func looksLikeManifest(value any) bool {
	items, isList := value.([]any)
	if isList {
		return slices.ContainsFunc(items, looksLikeManifest)
	}
	fields, _ := value.(map[string]any)
	apiVersion, _ := fields["apiVersion"].(string)
	if strings.HasPrefix(apiVersion, "kind.x-k8s.io/") || strings.HasPrefix(apiVersion, "skaffold/") ||
		apiVersion == "v1" && fields["kind"] == "Config" {
		return false // Tools' settings, shaped like objects.
	}
	signs := 0
	for key := range fields {
		if slices.Contains([]string{"apiversion", "kind", "metadata", "spec", "items"}, strings.ToLower(key)) {
			signs++
		}
	}
	return signs >= 2
}

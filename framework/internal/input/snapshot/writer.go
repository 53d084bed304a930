package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	yamlv2 "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/internal/exit"
)

// partSize is where a kind goes on in another file, well within the limits for reading one.
const partSize = 1 << 20

// folder is a snapshot while it is being written.
type folder struct {
	dir string

	mu    sync.Mutex
	files []File
}

// createFolder takes an absent or empty folder. discard removes what was written.
func createFolder(dir string) (_ *folder, discard func(), err error) {
	present, err := os.ReadDir(dir)
	existed := err == nil
	if len(present) > 0 {
		return nil, nil, exit.Usagef("%s is not empty: choose another --out", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, exit.Usage(err)
	}
	return &folder{dir: dir}, func() {
		for _, name := range []string{indexFile, "cluster", "namespaces"} {
			_ = os.RemoveAll(filepath.Join(dir, name)) // Without its index, what stays is refused.
		}
		if !existed {
			_ = os.Remove(dir)
		}
	}, nil
}

func (f *folder) writeIndex(index *Index) error {
	index.Files = slices.SortedFunc(slices.Values(f.files), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	slices.SortFunc(index.Unread, func(a, b Unread) int { return strings.Compare(a.What, b.What) })
	text, err := yaml.Marshal(index)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(f.dir, indexFile), append(text, indexEnd+"\n"...), 0o600)
}

// kindWriter writes the objects of one resource, a file for each namespace.
type kindWriter struct {
	*folder
	resource string
	// parts counts the files of each namespace.
	parts map[string]int

	namespace string
	text      bytes.Buffer
	digest    hash.Hash
	objects   int
}

func (f *folder) writerOf(resource string) *kindWriter {
	return &kindWriter{folder: f, resource: resource, parts: map[string]int{}, digest: sha256.New()}
}

func (w *kindWriter) write(u *unstructured.Unstructured) error {
	if u.GetNamespace() != w.namespace || w.text.Len() > partSize {
		if err := w.flush(); err != nil {
			return err
		}
	}
	// Straight from the values: by way of JSON it takes twice as long, and fails on control characters.
	text, err := yamlv2.Marshal(u.Object)
	if err != nil {
		return err
	}
	w.namespace, w.objects = u.GetNamespace(), w.objects+1
	w.text.WriteString("---\n")
	w.text.Write(text)
	return json.NewEncoder(w.digest).Encode(u.Object)
}

func (w *kindWriter) flush() error {
	if w.objects == 0 {
		return nil
	}
	name := w.resource + ".yaml"
	if w.parts[w.namespace]++; w.parts[w.namespace] > 1 {
		name = fmt.Sprintf("%s_%d.yaml", w.resource, w.parts[w.namespace])
	}
	file := File{Path: path.Join("cluster", name), Objects: w.objects, Digest: digestText(w.digest)}
	if w.namespace != "" {
		file.Path = path.Join("namespaces", w.namespace, name)
	}
	if !filepath.IsLocal(file.Path) {
		return fmt.Errorf("the server names a resource or a namespace that is no file name: %q", file.Path)
	}
	target := filepath.Join(w.dir, file.Path)
	err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, w.text.Bytes(), 0o600))
	w.text.Reset()
	w.digest, w.objects = sha256.New(), 0
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files = append(w.files, file)
	return err
}

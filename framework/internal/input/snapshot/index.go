// Package snapshot copies a cluster's objects into a folder, and works out what
// of that folder a new cluster is to get.
package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

const (
	// Format is the version of the folder's layout.
	Format    = 1
	indexFile = "snapshot.yaml"
)

// Index is snapshot.yaml. It is written last, so a folder without one is not whole.
type Index struct {
	Format  int       `json:"format"`
	Taken   time.Time `json:"taken"`
	Context string    `json:"context"`
	// Version is as the API server reported it.
	Version string `json:"version"`
	// Namespaces is empty if all were copied.
	Namespaces   []string        `json:"namespaces,omitempty"`
	Unread       []Unread        `json:"unread,omitempty"`
	Nodes        []Node          `json:"nodes,omitempty"`
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	HelmReleases []HelmRelease   `json:"helmReleases,omitempty"`
	// Replaced counts the places that hold a placeholder for a credential.
	Replaced int    `json:"replaced,omitempty"`
	Files    []File `json:"files"`
}

// Unread is a kind or an API group that the snapshot lacks.
type Unread struct {
	What   string `json:"what"`
	Reason string `json:"reason"`
}

// Node is one of the source's nodes.
type Node struct {
	Name     string              `json:"name"`
	Kubelet  string              `json:"kubelet"`
	Labels   map[string]string   `json:"labels,omitempty"`
	Taints   []corev1.Taint      `json:"taints,omitempty"`
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
}

// File is one file of objects.
type File struct {
	Path    string `json:"path"`
	Objects int    `json:"objects"`
	// Digest is of the objects and not of their text, so that line endings do not matter.
	Digest string `json:"digest,omitempty"`
}

// Snapshot is a folder that has been read.
type Snapshot struct {
	Index
	Release skew.Version
	Objects []manifest.Object
}

// Read refuses a folder that is not whole, and names the file.
func Read(dir string) (*Snapshot, error) {
	s, path := &Snapshot{}, filepath.Join(dir, indexFile)
	if err := s.readIndex(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing: take a snapshot with \"skewwalk snapshot --out DIR\", and let it finish", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, file := range s.Files {
		objects, err := file.read(dir)
		if err != nil {
			return nil, err
		}
		s.Objects = append(s.Objects, objects...)
	}
	return s, nil
}

// indexEnd closes the index, whose list of files could otherwise lose its end unnoticed.
const indexEnd = "# The end of the snapshot's index."

func (s *Snapshot) readIndex(path string) error {
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = manifest.CheckedText(path, data)
	}
	if err == nil {
		err = yaml.Unmarshal(data, &s.Index)
	}
	switch {
	case err != nil:
		return err
	case s.Format > Format:
		return fmt.Errorf("it has format %d, and this skewwalk reads %d", s.Format, Format)
	case s.Format < 1 || !bytes.Contains(data, []byte(indexEnd)):
		return errors.New("it is damaged or cut off")
	}
	s.Release, err = skew.ParseReported(s.Version)
	return err
}

func (f File) read(dir string) ([]manifest.Object, error) {
	path := filepath.Join(dir, filepath.FromSlash(f.Path))
	if !filepath.IsLocal(filepath.FromSlash(f.Path)) {
		return nil, fmt.Errorf("%s names %s, which is outside of the snapshot", filepath.Join(dir, indexFile), f.Path)
	}
	objects, err := manifest.DecodeFile(path)
	if err != nil {
		return nil, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	digest := sha256.New()
	for _, object := range objects {
		if err := json.NewEncoder(digest).Encode(object.Object); err != nil {
			return nil, fmt.Errorf("%s: %w", object.Source, err)
		}
	}
	if f.Digest != "" && (len(objects) != f.Objects || digestText(digest) != f.Digest) {
		return nil, fmt.Errorf("%s is damaged: it does not hold the %d objects that were written. If you edited it, remove its digest from %s",
			path, f.Objects, indexFile)
	}
	return objects, nil
}

func digestText(digest hash.Hash) string { return fmt.Sprintf("sha256:%.8x", digest.Sum(nil)) }

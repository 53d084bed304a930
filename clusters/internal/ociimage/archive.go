// Package ociimage writes container images without an engine or a registry.
// Layers stay uncompressed, because they never leave the machine.
package ociimage

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"os"
)

// Image is a Linux image.
type Image struct {
	Name   string
	Arch   string
	Layers []Layer
	Config Config
}

// Config says how an image's containers start.
type Config struct {
	Entrypoint []string `json:",omitempty"`
	Cmd        []string `json:",omitempty"`
	Env        []string `json:",omitempty"`
	StopSignal string   `json:",omitempty"`
}

type configFile struct {
	Architecture string `json:"architecture"`
	OS           string `json:"os"`
	Config       Config `json:"config"`
	RootFS       struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	} `json:"rootfs"`
}

type manifestEntry struct {
	Config   string
	RepoTags []string
	Layers   []string
}

// WriteArchive writes images in the format of "docker save", which Docker,
// Podman and containerd all load. Equal layers are stored once.
func WriteArchive(path string, images ...Image) (err error) {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()

	w := &writer{archive: tar.NewWriter(out), stored: map[string]bool{}}
	var manifest []manifestEntry
	for _, image := range images {
		entry, err := w.addImage(image)
		if err != nil {
			return fmt.Errorf("writing image %s: %w", image.Name, err)
		}
		manifest = append(manifest, entry)
	}
	encoded, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	if err := addBytes(w.archive, "manifest.json", 0o644, encoded); err != nil {
		return err
	}
	return w.archive.Close()
}

type writer struct {
	archive *tar.Writer
	stored  map[string]bool
}

func (w *writer) addImage(image Image) (manifestEntry, error) {
	entry := manifestEntry{RepoTags: []string{image.Name}}
	config := configFile{Architecture: image.Arch, OS: "linux", Config: image.Config}
	config.RootFS.Type = "layers"
	for _, layer := range image.Layers {
		digest, err := w.addLayer(layer)
		if err != nil {
			return entry, err
		}
		entry.Layers = append(entry.Layers, digest+".tar")
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, "sha256:"+digest)
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return entry, err
	}
	entry.Config = fmt.Sprintf("%x.json", sha256.Sum256(encoded))
	if w.stored[entry.Config] {
		return entry, nil
	}
	w.stored[entry.Config] = true
	return entry, addBytes(w.archive, entry.Config, 0o644, encoded)
}

func (w *writer) addLayer(layer Layer) (digest string, err error) {
	measured := &measure{hash: sha256.New()}
	if err := layer.Write(measured); err != nil {
		return "", err
	}
	digest = fmt.Sprintf("%x", measured.hash.Sum(nil))
	if w.stored[digest] {
		return digest, nil
	}
	w.stored[digest] = true
	if err := w.archive.WriteHeader(&tar.Header{Name: digest + ".tar", Mode: 0o644, Size: measured.size}); err != nil {
		return "", err
	}
	return digest, layer.Write(w.archive)
}

type measure struct {
	hash hash.Hash
	size int64
}

func (m *measure) Write(p []byte) (int, error) {
	m.size += int64(len(p))
	return m.hash.Write(p)
}

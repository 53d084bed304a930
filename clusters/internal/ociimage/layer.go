package ociimage

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
)

// Layer is an uncompressed tar stream. It is written twice, once to learn its
// digest, so it must give the same bytes each time.
type Layer interface {
	Write(w io.Writer) error
}

// TarFile is a layer that already exists as a file.
type TarFile string

func (t TarFile) Write(w io.Writer) error {
	in, err := os.Open(string(t))
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	_, err = io.Copy(w, in)
	return err
}

// File is one entry of a layer: a copy of Source, a link to Link, or else Text.
// A Path that ends in a slash is a folder.
type File struct {
	Path   string
	Mode   int64
	Source string
	Link   string
	Text   string
}

// Files is a layer of single entries, which root owns. Parent folders are implied.
type Files []File

func (files Files) Write(w io.Writer) error {
	archive := tar.NewWriter(w)
	folders := map[string]bool{".": true}
	for _, file := range files {
		name := strings.Trim(file.Path, "/")
		if err := addFolder(archive, folders, path.Dir(name)); err != nil {
			return err
		}
		if err := file.add(archive, name); err != nil {
			return fmt.Errorf("adding %s to an image: %w", file.Path, err)
		}
		folders[name] = true
	}
	return archive.Close()
}

func addFolder(archive *tar.Writer, added map[string]bool, name string) error {
	if added[name] {
		return nil
	}
	if err := addFolder(archive, added, path.Dir(name)); err != nil {
		return err
	}
	added[name] = true
	return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
}

func (f File) add(archive *tar.Writer, name string) error {
	switch {
	case strings.HasSuffix(f.Path, "/"):
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: f.Mode})
	case f.Link != "":
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: f.Link, Mode: 0o777})
	case f.Source == "":
		return addBytes(archive, name, f.Mode, []byte(f.Text))
	}
	info, err := os.Stat(f.Source)
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: f.Mode, Size: info.Size()}); err != nil {
		return err
	}
	return TarFile(f.Source).Write(archive)
}

func addBytes(archive *tar.Writer, name string, mode int64, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := io.Copy(archive, bytes.NewReader(content))
	return err
}

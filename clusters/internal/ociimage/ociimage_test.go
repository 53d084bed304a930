package ociimage

import (
	"archive/tar"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestImagesShareAnEqualLayer(t *testing.T) {
	layers := []Layer{Files{{Path: "/usr/bin/program", Mode: 0o755, Text: "content"}}}
	path := filepath.Join(t.TempDir(), "images.tar")
	err := WriteArchive(path, Image{Name: "a:v1", Layers: layers}, Image{Name: "a:v2", Layers: layers, Config: Config{Env: []string{"A=2"}}})
	if err != nil {
		t.Fatal(err)
	}
	archive, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	files := unpack(t, string(archive))
	var manifest []manifestEntry
	if err := json.Unmarshal([]byte(files["manifest.json"]), &manifest); err != nil {
		t.Fatal(err)
	}
	if len(files) != 4 || manifest[0].Config == manifest[1].Config || !slices.Equal(manifest[0].Layers, manifest[1].Layers) {
		t.Fatalf("want two configurations and one layer, got %v", manifest)
	}
	if layer := unpack(t, files[manifest[0].Layers[0]]); len(layer) != 3 || layer["usr/bin/program"] != "content" {
		t.Errorf("want the program and its two folders, got %q", layer)
	}
}

func unpack(t *testing.T, archive string) map[string]string {
	files := map[string]string{}
	reader := tar.NewReader(strings.NewReader(archive))
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		content, err := io.ReadAll(reader)
		if err != nil {
			t.Fatal(err)
		}
		files[header.Name] = string(content)
	}
	return files
}

func TestNeeds(t *testing.T) {
	if _, err := Needs("ociimage_test.go"); err == nil {
		t.Error("a text file passed as a program")
	}
	if _, err := os.Stat("/etc/debian_version"); err != nil || runtime.GOOS != "linux" {
		t.Skip("it needs a shell that is linked against glibc")
	}
	needs, err := Needs("/bin/sh")
	hasLoader := slices.ContainsFunc(needs, func(name string) bool { return strings.HasPrefix(name, "ld-linux") })
	if err != nil || !hasLoader || !slices.Contains(needs, "libc.so.6") {
		t.Errorf("got %v, %v", needs, err)
	}
}

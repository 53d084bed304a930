package gitops

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	jsonnet "github.com/google/go-jsonnet"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

type jsonnetOptions struct {
	ExtVars, TLAs []jsonnetVariable
	// Libs are folders below the repository's top.
	Libs []string
}

type jsonnetVariable struct {
	Name, Value string
	Code        bool
}

func (v jsonnetVariable) code(expand func(string) string) string {
	if v.Code {
		return expand(v.Value)
	}
	quoted, _ := json.Marshal(expand(v.Value)) // It is only text.
	return string(quoted)
}

// evaluate gives a file's object, or its list of them. root is the top of its repository, and dir the Application's folder.
func (o jsonnetOptions) evaluate(ctx context.Context, root, dir, file string, expand func(string) string) ([]manifest.Object, error) {
	vm := jsonnet.MakeVM()
	for _, v := range o.ExtVars {
		vm.ExtCode(v.Name, v.code(expand))
	}
	for _, v := range o.TLAs {
		vm.TLACode(v.Name, v.code(expand))
	}
	importer := &insideImporter{roots: download.Allowed(ctx), FileImporter: jsonnet.FileImporter{JPaths: []string{dir}}}
	for _, library := range o.Libs {
		importer.JPaths = append(importer.JPaths, within(root, library))
	}
	vm.Importer(importer)
	vm.SetTraceOut(io.Discard)
	text, err := vm.EvaluateFile(file)
	if importer.refused != nil {
		return nil, importer.refused
	} else if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n") // The rest quotes the source.
		return nil, fmt.Errorf("%s: %s", file, first)
	}
	objects, err := manifest.Decode("the output of "+file, []byte(text))
	for n := range objects {
		objects[n].Source = file
	}
	return objects, err
}

// insideImporter imports nothing from outside a repository.
type insideImporter struct {
	jsonnet.FileImporter
	roots   download.Roots
	refused error
}

func (i *insideImporter) Import(from, path string) (jsonnet.Contents, string, error) {
	for _, dir := range append([]string{filepath.Dir(from)}, i.JPaths...) {
		candidate := path
		if !filepath.IsAbs(path) {
			candidate = filepath.Join(dir, path)
		}
		if exists(candidate) {
			if i.refused = i.roots.Check(candidate); i.refused != nil {
				return jsonnet.Contents{}, "", i.refused
			}
			break // The first that exists is imported.
		}
	}
	return i.FileImporter.Import(from, path)
}

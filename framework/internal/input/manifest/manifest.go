// Package manifest reads users' Kubernetes objects as kubectl would, and says
// with file and line what is wrong with them. No error quotes a field's value
// beyond an object's identity, because it may be a Secret's.
package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

// The limits on input, each far above the largest real charts.
const (
	// MaxFileSize bounds one file or stream.
	MaxFileSize = 32 << 20
	// MaxFolderSize bounds the manifests under one folder together.
	MaxFolderSize = 256 << 20
	// MaxDepth bounds the nesting of a document.
	MaxDepth = 200
	// MaxAliasGrowth bounds what YAML aliases add to one file.
	MaxAliasGrowth = 8 << 20
	// MaxDocumentValues and MaxFileValues bound the parsers' memory and time, which
	// grow with the number of values and not with their size.
	MaxDocumentValues = 1_000_000
	MaxFileValues     = 2_000_000
)

var (
	// ErrNoObjects is wrapped when a path or a stream holds no object.
	ErrNoObjects = errors.New("holds no Kubernetes objects")

	errLimit    = errors.New("over the limit")
	errTooDeep  = fmt.Errorf("nested %w of %d levels", errLimit, MaxDepth)
	errTemplate = errors.New("this looks like an unrendered template: render it first, or give its chart to --helm")
)

// Object is one of the user's objects.
type Object struct {
	*unstructured.Unstructured
	// Source is where it was read, as file:line.
	Source string
}

// Load returns the objects that -f means by a URL, a file or a folder.
func Load(ctx context.Context, where string) ([]Object, error) {
	if download.IsURL(where) {
		data, err := Bytes(ctx, where)
		if err != nil {
			return nil, err
		}
		return Read(download.Redact(where), bytes.NewReader(data))
	}
	if NeedsBuild(where) {
		return Kustomize(where)
	}
	return ReadPath(where)
}

// NeedsBuild reports whether a folder has a kustomization that does more than list its files.
func NeedsBuild(dir string) bool { return changesObjects(dir, dir) }

// Read returns the objects in a stream of YAML or JSON, which messages call name.
func Read(name string, r io.Reader) ([]Object, error) {
	data, err := readLimited(name, r)
	if err != nil {
		return nil, err
	}
	objects, err := Decode(name, data)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s %w", name, ErrNoObjects)
	}
	if err := Check(objects); err != nil {
		if advice := flagForFile(name, objects[0]); advice != "" && len(objects) == 1 {
			err = fmt.Errorf("%w; %s", err, advice)
		}
		return nil, err
	}
	return objects, nil
}

// Decode returns a text's objects, which may be none, and leaves Check to the caller.
func Decode(name string, data []byte) ([]Object, error) {
	documents, err := parse(name, data)
	return objectsOf(name, documents), err
}

// Bytes returns what a file or a URL holds, within MaxFileSize and the folders that the context allows.
func Bytes(ctx context.Context, where string) ([]byte, error) {
	if download.IsURL(where) {
		return download.Get(ctx, where, MaxFileSize, download.NotKept)
	}
	if err := download.Allowed(ctx).Check(where); err != nil {
		return nil, err
	}
	return readFile(where)
}

// CheckedText returns YAML or JSON as UTF-8, for another parser, if it is well formed and within the limits.
func CheckedText(name string, data []byte) ([]byte, error) {
	if _, err := parse(name, data); err != nil {
		return nil, err
	}
	return textfile.ToUTF8(data)
}

func readLimited(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: its size is %w of %d MiB: split it", name, errLimit, MaxFileSize>>20)
	}
	return data, nil
}

// document is a parsed YAML document or JSON value that is not empty.
type document struct {
	// value holds what JSON decodes to, with whole numbers as int64.
	value any
	line  int
	// itemLines has the line of each item, if the document is a list.
	itemLines []int
}

// lineError is a problem at one line of the file that is being parsed.
type lineError struct {
	line int
	err  error
}

func (p *lineError) in(name string) error { return fmt.Errorf("%s:%d: %w", name, p.line, p.err) }

// countValues estimates, without parsing, how many values a text holds. None can
// be written without one of these signs, and a mapping takes the memory of several.
func countValues(text []byte) int {
	count := 0
	for sign, weight := range map[string]int{",": 1, ":": 1, "?": 1, "[": 1, "{": 3, "- ": 1, "-\t": 1, "-\n": 1} {
		count += weight * bytes.Count(text, []byte(sign))
	}
	return count
}

func parse(name string, data []byte) ([]document, error) {
	text, err := textfile.ToUTF8(data)
	var encoding *textfile.EncodingError
	if errors.As(err, &encoding) {
		return nil, (&lineError{encoding.Line, err}).in(name)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))

	if countValues(text) > MaxFileValues {
		return nil, fmt.Errorf("%s: its values number %w of %d: split it", name, errLimit, MaxFileValues)
	}

	var asJSON *lineError
	if startsLikeJSON.Match(text) {
		var documents []document
		documents, asJSON = parseJSON(text)
		if asJSON == nil {
			return documents, nil
		}
		if !errors.Is(asJSON.err, errJSONSyntax) {
			return nil, asJSON.in(name)
		}
	}
	// YAML's flow style begins like JSON, so it gets a turn too.
	documents, problem := parseYAML(text)
	switch {
	case problem == nil:
		return documents, nil
	case asJSON != nil && !errors.Is(problem.err, errTemplate) && !errors.Is(problem.err, errLimit) && !bytes.Contains(text, []byte("\n---")):
		return nil, asJSON.in(name)
	}
	return nil, problem.in(name)
}

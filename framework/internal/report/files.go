package report

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

const (
	jsonFile    = "report.json"
	junitFile   = "junit.xml"
	htmlFile    = "report.html"
	summaryFile = "summary.md"

	// minimumRoom is enough for the reports of an ordinary run, twice over.
	minimumRoom = 4 << 20
)

// Prepare creates dir and proves that reports can be written there. It leaves
// what the folder holds alone.
func Prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("cannot create the output folder %s: %w", dir, err)
	}
	// Random bytes, because a compressing file system stores zeros for free.
	trial, err := stageFile(dir, output{"room", func(w io.Writer) error {
		_, err := io.CopyN(w, rand.Reader, minimumRoom)
		return err
	}})
	if err != nil {
		return fmt.Errorf("the output folder %s must be writable and have %d MiB free: %w", dir, minimumRoom>>20, err)
	}
	return os.Remove(trial)
}

// Write saves report.json, junit.xml, report.html and summary.md in dir. If one
// cannot be written, the folder keeps all that it held before.
func (r *Report) Write(dir string) error {
	s := r.settled()
	return writeTogether(dir,
		output{junitFile, s.writeJUnit},
		output{htmlFile, s.writeHTML},
		output{summaryFile, s.writeSummary},
		output{jsonFile, asJSON(s)})
}

// Read opens the report.json in dir.
func Read(dir string) (*Report, error) {
	path := filepath.Join(dir, jsonFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("no report: %w; name the folder of a run, such as _artifacts/latest", err)
	}
	// The version is read first: a newer schema may not fit the types below.
	var header struct {
		SchemaVersion int    `json:"schemaVersion"`
		Kind          string `json:"kind"`
	}
	switch err := json.Unmarshal(data, &header); {
	case err != nil:
		return nil, fmt.Errorf("%s is cut off or malformed: %w", path, err)
	case header.SchemaVersion > SchemaVersion:
		return nil, fmt.Errorf("%s has schema version %d, and this skewwalk reads up to %d: use a newer skewwalk", path, header.SchemaVersion, SchemaVersion)
	case header.SchemaVersion < 1:
		return nil, fmt.Errorf("%s is not a skewwalk report: it has no schemaVersion", path)
	case header.Kind == mergedKind:
		return nil, fmt.Errorf("%s is a merge of runs: name the runs' own folders", path)
	}
	// Only a report that says so is unfinished: the schema does not promise the field.
	r := &Report{Finished: true}
	if err = json.Unmarshal(data, r); err == nil {
		err = r.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is malformed: %w", path, err)
	}
	return r, nil
}

func (r *Report) validate() error {
	if !slices.Contains([]Verdict{Pass, Fail, Error, Interrupted}, r.Verdict) {
		return fmt.Errorf("unknown verdict %q", r.Verdict)
	}
	for _, stage := range r.Stages {
		for _, result := range stage.Results {
			if !slices.Contains(statuses(), result.Status) {
				return fmt.Errorf("unknown status %q of %q at stage %q", result.Status, result.Name, stage.ID)
			}
		}
	}
	return nil
}

type output struct {
	name  string
	write func(io.Writer) error
}

// asJSON writes as it goes. encoding/json would first build the whole text, twice.
func asJSON[T any](value T) func(io.Writer) error {
	return func(w io.Writer) error {
		encoder := jsontext.NewEncoder(w, jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.WithIndent("  "))
		return jsonv2.MarshalEncode(encoder, value)
	}
}

// writeTogether renames nothing until every file is whole on disk.
func writeTogether(dir string, outputs ...output) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("cannot create the output folder %s: %w", dir, err)
	}
	var staged []string
	defer func() {
		for _, path := range staged {
			_ = os.Remove(path) // Already gone where the rename succeeded.
		}
	}()
	for _, out := range outputs {
		if err := checkReplaceable(dir, out.name); err != nil {
			return err
		}
		path, err := stageFile(dir, out)
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", filepath.Join(dir, out.name), err)
		}
		staged = append(staged, path)
	}
	for n, out := range outputs {
		if err := os.Rename(staged[n], filepath.Join(dir, out.name)); err != nil {
			return fmt.Errorf("cannot put %s in place: %w", out.name, err)
		}
	}
	return nil
}

// ownStart matches how each report begins, in every release.
var ownStart = map[string]*regexp.Regexp{
	jsonFile:    regexp.MustCompile(`^\{\s*"schemaVersion": \d+,\s*"(provider|kind)": `),
	junitFile:   regexp.MustCompile(`^<\?xml[^>]*>\s*<testsuites name="skewwalk"`),
	htmlFile:    regexp.MustCompile(`(?s)^<!DOCTYPE html>.* - skewwalk</title>`),
	summaryFile: regexp.MustCompile(`^## skewwalk: `),
}

// CheckReplaceable refuses a folder in which a report would replace a file that skewwalk did not write.
func CheckReplaceable(dir string) error {
	return checkReplaceable(dir, jsonFile, htmlFile, summaryFile)
}

func checkReplaceable(dir string, names ...string) error {
	const startBytes = 64 << 10
	for _, name := range names {
		path := filepath.Join(dir, name)
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("cannot write %s: it is a folder or a link", path)
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		start, err := io.ReadAll(io.LimitReader(file, startBytes))
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		if !ownStart[name].Match(start) {
			return fmt.Errorf("skewwalk did not write %s, and will not replace it: move it, or choose another folder", path)
		}
	}
	return nil
}

func stageFile(dir string, out output) (string, error) {
	path := filepath.Join(dir, "."+out.name+"."+rand.Text()+".tmp")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriterSize(file, 64<<10)
	if err = out.write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err == nil {
		err = file.Sync() // Some file systems admit only now that they are full.
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
		return "", err
	}
	return path, nil
}

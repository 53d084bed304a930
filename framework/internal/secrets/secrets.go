// Package secrets keeps the values of the user's Secrets out of reports and logs.
package secrets

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	hidden = "(hidden)"
	// Hiding every "1" or "true" in all text would ruin it, so a shorter value is
	// hidden only in what is said of its own Secret.
	minSecretBytes     = 5
	minSecretLineBytes = 16
)

// Set knows the values that must not reach a report or a log.
type Set struct {
	mu       sync.Mutex
	values   map[string]bool
	replacer *strings.Replacer
}

// valuesOf returns a Secret manifest's values, also those of the wrong type.
func valuesOf(u *unstructured.Unstructured) []string {
	if u == nil || u.GroupVersionKind().GroupKind() != (schema.GroupKind{Kind: "Secret"}) {
		return nil
	}
	var values []string
	for _, section := range []string{"data", "stringData"} {
		entries, _ := u.Object[section].(map[string]any)
		for _, value := range entries {
			written := fmt.Sprint(value)
			values = append(values, written)
			if decoded, err := base64.StdEncoding.DecodeString(written); err == nil && section == "data" {
				values = append(values, string(decoded))
			}
		}
	}
	return values
}

// Learn adds the values of a manifest, if it is a Secret.
func (s *Set) Learn(u *unstructured.Unstructured) { s.Add(valuesOf(u)...) }

// Add adds values, each in the forms in which messages show it.
func (s *Set) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]bool{}
	}
	for _, value := range values {
		quoted := strconv.Quote(value)
		if trimmed := strings.TrimSpace(value); len(trimmed) >= minSecretBytes && !s.values[trimmed] {
			for _, form := range []string{trimmed, quoted[1 : len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value))} {
				s.values[form] = true
			}
			// Messages indent and cut what they quote, so a key may show line by line.
			for line := range strings.Lines(trimmed) {
				if line = strings.TrimSpace(line); len(line) >= minSecretLineBytes {
					s.values[line] = true
				}
			}
			s.replacer = nil
		}
	}
}

// Scrub hides the values in a text.
func (s *Set) Scrub(text string) string {
	s.mu.Lock()
	if s.replacer == nil {
		var pairs []string
		// Longest first, so that a value which begins another does not leave its rest.
		for _, value := range slices.SortedFunc(maps.Keys(s.values), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
			pairs = append(pairs, value, hidden)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	replacer := s.replacer
	s.mu.Unlock()
	return replacer.Replace(text)
}

// ScrubAbout scrubs a message about one object.
func (s *Set) ScrubAbout(manifest *unstructured.Unstructured, text string) string {
	text = s.Scrub(text)
	for _, value := range valuesOf(manifest) {
		if value != "" && len(value) < minSecretBytes {
			text = strings.NewReplacer(strconv.Quote(value), hidden, ":"+value, ":"+hidden).Replace(text)
		}
	}
	return text
}

type scrubbedError struct {
	text  string
	cause error
}

func (e scrubbedError) Error() string { return e.text }
func (e scrubbedError) Unwrap() error { return e.cause }

// ScrubError hides the values in an error's text, and keeps its cause.
func (s *Set) ScrubError(err error) error {
	if err == nil {
		return nil
	}
	return scrubbedError{s.Scrub(err.Error()), err}
}

// ScrubLogs hides the Secrets' values in the logs that other programs wrote.
func (s *Set) ScrubLogs(dir string) error {
	if len(s.values) == 0 {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if scrubbed := s.Scrub(string(data)); err == nil && scrubbed != string(data) {
			return os.WriteFile(path, []byte(scrubbed), 0o644)
		}
		return err
	})
}

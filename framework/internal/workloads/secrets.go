package workloads

import (
	"cmp"
	"context"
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

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	hidden = "(hidden)"
	// Hiding every "1" or "true" in all text would ruin it, so a shorter value is
	// hidden only in what is said of its own Secret.
	minSecretBytes     = 5
	minSecretLineBytes = 16
)

// secrets knows the values that must not reach a report or a log.
type secrets struct {
	mu       sync.Mutex
	values   map[string]bool
	replacer *strings.Replacer
}

// valuesOf returns a Secret manifest's values, also those of the wrong type.
func valuesOf(u *unstructured.Unstructured) []string {
	if u == nil || !identityOf(u).is("", "Secret") {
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

func (s *secrets) learn(u *unstructured.Unstructured) { s.add(valuesOf(u)...) }

func (s *secrets) add(values ...string) {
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

func (s *secrets) scrub(text string) string {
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

// scrubAbout scrubs a message about one object.
func (s *secrets) scrubAbout(o *object, text string) string {
	text = s.scrub(text)
	for _, value := range valuesOf(o.manifest) {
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

func (s *secrets) scrubError(err error) error {
	if err == nil {
		return nil
	}
	return scrubbedError{s.scrub(err.Error()), err}
}

// learnLiveSecrets adds the Secrets that hooks, operators and commands have made.
// On someone else's cluster it reads only the namespaces of the user's objects,
// unless a command could print any.
func (s *Session) learnLiveSecrets(ctx context.Context) {
	namespaces := map[string]bool{}
	if s.Plan.RunsCommands() || (s.status.Managed && s.Plan.RunsOwnPrograms()) {
		namespaces[""] = true
	}
	for _, o := range s.Objects {
		if !namespaces[""] && o.Namespace != "" {
			namespaces[o.Namespace] = true
		}
	}
	for namespace := range namespaces {
		var list corev1.SecretList
		// What cannot be read here cannot be printed by a command with the same rights.
		_ = s.server.List(ctx, &list, client.InNamespace(namespace))
		for _, secret := range list.Items {
			for key, value := range secret.Data {
				ours := strings.HasPrefix(secret.Namespace, "skewwalk-") || secret.Type == corev1.SecretTypeBootstrapToken
				if !ours && (secret.Type != corev1.SecretTypeServiceAccountToken || key == corev1.ServiceAccountTokenKey) {
					s.secrets.add(string(value))
				}
			}
		}
	}
}

// Scrub hides the Secrets' values in a text.
func (s *Session) Scrub(text string) string { return s.secrets.scrub(text) }

// ScrubLogs hides the Secrets' values in the logs that other programs wrote.
func (s *Session) ScrubLogs(dir string) error {
	if len(s.secrets.values) == 0 {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if scrubbed := s.secrets.scrub(string(data)); err == nil && scrubbed != string(data) {
			return os.WriteFile(path, []byte(scrubbed), 0o644)
		}
		return err
	})
}

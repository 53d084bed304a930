package workloads

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const maxValueBytes = 100

// fields is an object's content: each leaf's value by its path.
type fields map[string]string

// fieldsOf flattens all but status and the server's own metadata. A Secret's
// values are left out.
func fieldsOf(u *unstructured.Unstructured) fields {
	f := fields{}
	for key, value := range u.Object {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, key) {
			f.add(key, value)
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		value, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", key)
		f.add("metadata."+key, value)
	}
	if identityOf(u).is("", "Secret") {
		for _, path := range slices.Collect(maps.Keys(f)) {
			delete(f, path)
			f[strings.Replace(path, "stringData.", "data.", 1)] = hidden
		}
	}
	return f
}

func (f fields) add(path string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, child := range value {
			f.add(path+"."+key, child)
		}
	case []any:
		seen := map[string]bool{}
		for n, child := range value {
			key := strconv.Itoa(n)
			// By name, so that an injected sidecar does not shift the rest.
			if item, isMap := child.(map[string]any); isMap && text(item, "name") != "" && !seen[text(item, "name")] {
				key = text(item, "name")
			}
			seen[key] = true
			f.add(path+"["+key+"]", child)
		}
	default:
		if f[path] = fmt.Sprint(value); len(f[path]) > maxValueBytes {
			// Only a digest: a cut could leave part of a secret that scrubbing misses.
			f[path] = fmt.Sprintf("(%d bytes, digest %.4x)", len(f[path]), sha256.Sum256([]byte(f[path])))
		}
	}
}

// only keeps the fields that the user's manifest sets. A default that a release
// adds or drops is the server's business.
func (f fields) only(manifest *unstructured.Unstructured) fields {
	if manifest == nil {
		maps.DeleteFunc(f, func(path, _ string) bool { return !strings.HasPrefix(path, "spec.") })
		return f
	}
	wanted := fieldsOf(manifest)
	maps.DeleteFunc(f, func(path, _ string) bool { _, set := wanted[path]; return !set })
	return f
}

// diff lists, as a unified diff's lines, the fields that after lacks and, with
// values, those under spec whose value differs.
func (f fields) diff(after fields, values bool) string {
	var lines []string
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if now, present := after[path]; !present {
			lines = append(lines, fmt.Sprintf("- %s: %s", path, f[path]))
		} else if values && now != f[path] && now != hidden && f[path] != hidden && strings.HasPrefix(path, "spec.") {
			lines = append(lines, fmt.Sprintf("- %s: %s\n+ %[1]s: %[3]s", path, f[path], now))
		}
	}
	return strings.Join(lines, "\n")
}

func text(content map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(content, path...)
	return value
}

func has(content map[string]any, path ...string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	return value != nil
}

// items returns the maps in a list, not copies of them.
func items(content map[string]any, path ...string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	list, _ := value.([]any)
	var found []map[string]any
	for _, item := range list {
		if m, isMap := item.(map[string]any); isMap {
			found = append(found, m)
		}
	}
	return found
}

// Package fields flattens objects, so that what the user set can be compared
// field by field.
package fields

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
)

const maxValueBytes = 100

// Fields is an object's content: each leaf's value by its path. The size of a
// list or selector is a field too, with a path such as "len(rules)".
type Fields map[string]string

// Of flattens all but status and the server's own metadata. A Secret's values
// stay as they are, so the caller must hide them.
func Of(u *unstructured.Unstructured) Fields {
	return flatten(u, func(string, []any) bool { return true })
}

// flatten asks counted, with a list's key and items, whether its size is wanted.
func flatten(u *unstructured.Unstructured, counted func(key string, items []any) bool) Fields {
	f := flattener{Fields{}, counted, history.RefOf(u).Is("", "Secret")}
	for key, value := range u.Object {
		switch {
		case slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, key):
		case key == "stringData" && f.secret:
			f.add("data", key, value)
		default:
			f.add(key, key, value)
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		value, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", key)
		f.add("metadata."+key, key, value)
	}
	return f.Fields
}

type flattener struct {
	Fields
	counted func(key string, items []any) bool
	secret  bool
}

func sizeOf(path string) string { return "len(" + path + ")" }

// IsSize reports whether a path stands for the size of a list or selector.
func IsSize(path string) bool { return strings.HasPrefix(path, "len(") }

func (f flattener) add(path, key string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		before := len(f.Fields)
		for name, child := range value {
			f.add(path+"."+name, name, child)
		}
		// One more key makes a selector choose other objects.
		if key == "selector" || strings.HasSuffix(key, "Selector") {
			f.Fields[sizeOf(path)] = strconv.Itoa(len(f.Fields) - before)
		}
	case []any:
		f.addList(path, key, value)
	default:
		f.Fields[path] = f.text(key, value)
	}
}

func (f flattener) addList(path, key string, items []any) {
	seen := map[string]bool{}
	for n, item := range items {
		// By name, so that an injected sidecar does not shift the rest.
		index := nameOf(item)
		if index == "" || seen[index] {
			index = strconv.Itoa(n)
		}
		seen[index] = true
		f.add(path+"["+index+"]", "", item)
	}
	if f.counted(key, items) {
		f.Fields[sizeOf(path)] = strconv.Itoa(len(items))
	}
}

func nameOf(item any) string {
	content, _ := item.(map[string]any)
	name, _ := content["name"].(string)
	return name
}

// anyCABundle is the value of every CA bundle that holds a certificate, since
// injectors replace one with another.
const anyCABundle = "(certificates)"

func (f flattener) text(key string, value any) string {
	text, isText := value.(string)
	if !isText {
		text = fmt.Sprint(value)
	}
	switch {
	case f.secret:
	case key == "caBundle" && holdsCertificates(text):
		return anyCABundle
	case len(text) > maxValueBytes:
		// Only a digest: a cut could leave part of a secret that scrubbing misses.
		return fmt.Sprintf("(%d bytes, digest %.4x)", len(text), sha256.Sum256([]byte(text)))
	}
	return text
}

func holdsCertificates(encoded string) bool {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return err == nil && bytes.Contains(decoded, []byte("-----BEGIN CERTIFICATE-----"))
}

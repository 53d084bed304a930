package kube

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Text returns the string at a path in an object's content, or "".
func Text(content map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(content, path...)
	return value
}

// Has reports whether an object's content has a value at a path.
func Has(content map[string]any, path ...string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	return value != nil
}

// Items returns the maps in a list, not copies of them.
func Items(content map[string]any, path ...string) []map[string]any {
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

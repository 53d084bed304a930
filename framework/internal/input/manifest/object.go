package manifest

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var placeholder = regexp.MustCompile(`\{\{|\{%|\$\{|\$\(`)

func objectsOf(name string, documents []document) []Object {
	var objects []Object
	for _, doc := range documents {
		items, isList := listItems(doc.value)
		if !isList {
			fields, _ := doc.value.(map[string]any)
			objects = append(objects, Object{&unstructured.Unstructured{Object: fields}, fmt.Sprintf("%s:%d", name, doc.line)})
		}
		for n, item := range items {
			child := document{value: item, line: doc.line}
			if len(doc.itemLines) == len(items) {
				child.line = doc.itemLines[n]
			}
			objects = append(objects, objectsOf(name, []document{child})...)
			if len(objects) > 0 && objects[len(objects)-1].GetKind() == "" {
				break // Check refuses this one, and a long list of the like would fill the memory.
			}
		}
	}
	return objects
}

// Check refuses the first object that has no identity, or that is an unrendered template.
func Check(objects []Object) error {
	for _, object := range objects {
		if err := checkObject(object.Object); err != nil {
			return fmt.Errorf("%s: %w", object.Source, err)
		}
	}
	return nil
}

// flagForFile says what to do with a file whose only document is no object, or is "".
func flagForFile(name string, only Object) string {
	switch fields := only.Object; {
	case filepath.Base(name) == "Chart.yaml":
		return "this describes a chart, so give its folder to --helm"
	case fields == nil || fields["apiVersion"] != nil || fields["kind"] != nil && fields["from"] == nil:
		return ""
	case isKustomizationFile(name):
		return "this is a kustomization, so give its folder to -k"
	case fields["install"] != nil || fields["schemaVersion"] != nil || fields["from"] != nil && fields["to"] != nil:
		return "if it is a plan, give it to --plan"
	}
	return "if it holds a chart's values, give it to --values, with the chart as --helm"
}

// listItems opens a bare sequence or a List kind. The items of a typed list, as
// an API server returns it, get their kind from the list.
func listItems(value any) (items []any, isList bool) {
	items, isList = value.([]any)
	if isList {
		return items, true
	}
	fields, _ := value.(map[string]any)
	kind, _ := fields["kind"].(string)
	held, hasItems := fields["items"]
	items, isList = held.([]any)
	itemKind, namedList := strings.CutSuffix(kind, "List")
	if !namedList || !hasItems || !isList && held != nil {
		return nil, false
	}
	for _, item := range items {
		item, ok := item.(map[string]any)
		if ok && itemKind != "" && item["kind"] == nil && item["apiVersion"] == nil {
			item["kind"], item["apiVersion"] = itemKind, fields["apiVersion"]
		}
	}
	return items, true
}

func checkObject(fields map[string]any) error {
	if fields["apiVersion"] == nil && fields["kind"] == nil {
		return errors.New("this is not a Kubernetes object: it has neither apiVersion nor kind")
	}
	if isKustomization(fields) {
		return errKustomization
	}
	metadata, _ := fields["metadata"].(map[string]any)
	for _, field := range []struct {
		path     string
		value    any
		optional bool
	}{
		{"apiVersion", fields["apiVersion"], false},
		{"kind", fields["kind"], false},
		{"metadata.name", metadata["name"], metadata["generateName"] != nil && metadata["generateName"] != ""},
		{"metadata.generateName", metadata["generateName"], true},
		{"metadata.namespace", metadata["namespace"], true},
	} {
		if !field.optional && (field.value == nil || field.value == "") {
			return fmt.Errorf("the object has no %s", field.path)
		}
		if err := checkIdentifier(field.path, field.value); err != nil {
			return err
		}
	}
	object := unstructured.Unstructured{Object: fields}
	version, err := schema.ParseGroupVersion(object.GetAPIVersion())
	if err != nil || version.Version == "" {
		return errors.New("apiVersion must be VERSION or GROUP/VERSION")
	}
	if err := checkLabels(metadata); err != nil {
		return err
	}
	if BuiltIn(object.GroupVersionKind().Group) && hasTemplatedImage(fields["spec"]) {
		return fmt.Errorf("a container's image: %w", errTemplate)
	}
	return nil
}

// checkIdentifier is for fields in which braces can only be a template's.
func checkIdentifier(path string, value any) error {
	text, _ := value.(string)
	if placeholder.MatchString(text) {
		return fmt.Errorf("%s: %w", path, errTemplate)
	}
	return checkText(path, value)
}

func checkText(path string, value any) error {
	_, isText := value.(string)
	if !isText && value != nil {
		return fmt.Errorf("%s must be text: put it in quotes", path)
	}
	return nil
}

// checkLabels refuses what Unstructured's getters would read as no labels at all.
func checkLabels(metadata map[string]any) error {
	for _, group := range []struct {
		name  string
		check func(string, any) error
	}{{"labels", checkIdentifier}, {"annotations", checkText}} {
		entries, isMap := metadata[group.name].(map[string]any)
		if !isMap && metadata[group.name] != nil {
			return fmt.Errorf("metadata.%s must be a mapping", group.name)
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if err := group.check(fmt.Sprintf("metadata.%s[%q]", group.name, key), entries[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasTemplatedImage finds what a cluster with simulated nodes would run happily.
func hasTemplatedImage(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasTemplatedImage)
	case map[string]any:
		image, _ := value["image"].(string)
		if placeholder.MatchString(image) {
			return true
		}
		return hasTemplatedImage([]any{value["jobTemplate"], value["template"], value["spec"], value["containers"], value["initContainers"]})
	}
	return false
}

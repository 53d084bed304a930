package kube

import (
	"net"
	"net/url"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Text returns the string at a path in an object's content, or "".
func Text(content map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(content, path...)
	return value
}

// Number returns the integer at a path in an object's content, or 0.
func Number(content map[string]any, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(content, path...)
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

var (
	listIndex    = regexp.MustCompile(`\[[^]]*\]`)
	templatePart = regexp.MustCompile(`^(spec\.jobTemplate\.)?spec\.template\.`)
)

// GeneralPath returns a field's path without indexes, and from the pod if it lies in a pod template.
func GeneralPath(path string) (general string, inTemplate bool) {
	return templatePart.ReplaceAllString(listIndex.ReplaceAllString(path, "[]"), ""), templatePart.MatchString(path)
}

// ServedFromPod reports whether a webhook's clientConfig leads anywhere but to this machine's loopback.
func ServedFromPod(webhook map[string]any) bool {
	target, err := url.Parse(Text(webhook, "clientConfig", "url"))
	return err != nil || (target.Hostname() != "localhost" && !net.ParseIP(target.Hostname()).IsLoopback())
}

// ConvertsInPod reports whether a CRD has such a conversion webhook.
func ConvertsInPod(crd *unstructured.Unstructured) bool {
	webhook, _, _ := unstructured.NestedMap(crd.Object, "spec", "conversion", "webhook")
	return Text(crd.Object, "spec", "conversion", "strategy") == "Webhook" && webhook != nil && ServedFromPod(webhook)
}

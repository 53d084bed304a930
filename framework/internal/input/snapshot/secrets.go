package snapshot

import (
	"context"
	"encoding/base64"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/internal/kube"
)

func is(u *unstructured.Unstructured, group, kind string) bool {
	return history.RefOf(u).Is(group, kind)
}

// isHelmRecord reports whether an object holds a Helm release, which has the values of the release's Secrets.
func isHelmRecord(u *unstructured.Unstructured) bool {
	labels := u.GetLabels()
	return (is(u, "", "Secret") || is(u, "", "ConfigMap")) && (labels["owner"] == "helm" || labels["OWNER"] == "TILLER")
}

// learn reads Secrets, or the ConfigMaps that hold Helm's releases, and writes nothing.
func (t *taker) learn(ctx context.Context, r listable) error {
	selector := ""
	if r.name() == "configmaps" {
		selector = "owner=helm"
	}
	return t.each(ctx, r, selector, func(u *unstructured.Unstructured) error {
		if isHelmRecord(u) {
			t.learnRelease(u)
			return nil
		}
		if kube.Text(u.Object, "type") == string(corev1.SecretTypeServiceAccountToken) { // Its other values are public.
			u.Object["data"] = map[string]any{"token": kube.Text(u.Object, "data", "token")}
		}
		t.secrets.Learn(u)
		return nil
	})
}

var (
	// wholeCopy matches the annotations in which tools keep the object that they applied.
	wholeCopy = regexp.MustCompile(`last-applied|^kapp\.k14s\.io/original|^objectset\.rio\.cattle\.io/applied$`)
	// plainAnnotation matches those of a Secret that say only whose it is.
	plainAnnotation = regexp.MustCompile(`^(kubernetes\.io/service-account\.name|meta\.helm\.sh/release-name(space)?)$`)
)

// removeSecrets keeps a Secret's keys and type. Any tool may have put its value, in any form, into its annotations.
func (t *taker) removeSecrets(u *unstructured.Unstructured) {
	secret := is(u, "", "Secret") || isHelmRecord(u)
	if data, _ := u.Object["data"].(map[string]any); secret {
		for key := range data {
			data[key] = ""
		}
	}
	held, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", "annotations")
	annotations, _ := held.(map[string]any)
	for key, value := range annotations {
		text, _ := value.(string)
		switch {
		case wholeCopy.MatchString(key):
			delete(annotations, key)
		case plainAnnotation.MatchString(key):
		case secret:
			annotations[key] = ""
		default:
			annotations[key] = t.secrets.Scrub(text)
		}
	}
}

// fillPlaceholders gives a Secret values that the server accepts. They are too short to be hidden in reports.
func fillPlaceholders(u *unstructured.Unstructured) {
	data, _ := u.Object["data"].(map[string]any)
	for key := range data {
		data[key] = base64.StdEncoding.EncodeToString([]byte("{}")) // Two types must hold JSON.
	}
}

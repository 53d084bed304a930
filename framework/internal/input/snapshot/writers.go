package snapshot

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// WrittenThrough is the annotation that lists the API versions which an object's
// writers used, each as "apps/v1 by kubectl". A list always answers in the preferred one.
const WrittenThrough = "skewwalk.local/written-through"

// Writer is one item of WrittenThrough.
type Writer struct{ APIVersion, Name string }

var ownManager = regexp.MustCompile(`^(kube-(apiserver|controller-manager|scheduler)|kubelet|api-priority-and-fairness.*|clusterrole-aggregation-controller)$`)

func writtenThrough(u *unstructured.Unstructured) []string {
	var found []string
	add := func(version, writer string) {
		if version != "" {
			found = append(found, version+" by "+strings.ReplaceAll(cmp.Or(writer, "an unknown writer"), ",", ""))
		}
	}
	for _, entry := range kube.Items(u.Object, "metadata", "managedFields") {
		if manager := kube.Text(entry, "manager"); !ownManager.MatchString(manager) {
			add(kube.Text(entry, "apiVersion"), manager)
		}
	}
	var applied metav1.TypeMeta
	if json.Unmarshal([]byte(kube.Text(u.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)), &applied) == nil {
		add(applied.APIVersion, "kubectl-client-side-apply")
	}
	return found
}

func annotateWriters(u *unstructured.Unstructured, writers ...string) {
	if len(writers) > 0 {
		text := strings.Join(slices.Compact(slices.Sorted(slices.Values(writers))), ", ")
		_ = unstructured.SetNestedField(u.Object, text, "metadata", "annotations", WrittenThrough) // A server's metadata is a map.
	}
}

// annotateRelease adds the version that a Helm release has of the object. All releases must have been read.
func (t *taker) annotateRelease(u *unstructured.Unstructured) {
	if version := t.released[releasedAs(manifest.Object{Unstructured: u}, u.GetNamespace())]; version != "" {
		writers := strings.Split(u.GetAnnotations()[WrittenThrough], ", ")
		annotateWriters(u, append(slices.DeleteFunc(writers, func(w string) bool { return w == "" }), version+" by helm")...)
	}
}

// releasedAs leaves out the group, which Ingress has changed.
func releasedAs(o manifest.Object, namespace string) manifest.Identity {
	id := manifest.Identity{Kind: o.GroupVersionKind().GroupKind(), Namespace: namespace, Name: o.GetName()}
	if manifest.BuiltIn(id.Kind.Group) {
		id.Kind.Group = ""
	}
	return id
}

// takeWriters removes the annotation, and returns what it says.
func takeWriters(u *unstructured.Unstructured) (writers []Writer) {
	for item := range strings.SplitSeq(u.GetAnnotations()[WrittenThrough], ", ") {
		if version, name, found := strings.Cut(item, " by "); found {
			writers = append(writers, Writer{version, name})
		}
	}
	unstructured.RemoveNestedField(u.Object, "metadata", "annotations", WrittenThrough)
	return writers
}

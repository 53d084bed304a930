package history

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Ref is what makes two objects the same one to a cluster.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefOf returns an object's Ref.
func RefOf(u *unstructured.Unstructured) Ref {
	return Ref{u.GroupVersionKind().Group, u.GetKind(), u.GetNamespace(), u.GetName()}
}

// Is reports whether the object has this group and kind.
func (r Ref) Is(group, kind string) bool { return r.Group == group && r.Kind == kind }

// String reads "StatefulSet default/ledger".
func (r Ref) String() string { return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

// TemplatePath is where a kind keeps its pod template, or nil.
func (r Ref) TemplatePath() []string {
	switch {
	case r.Is("batch", "CronJob"):
		return []string{"spec", "jobTemplate", "spec", "template"}
	case r.Is("", "Pod"):
		return []string{}
	case r.Is("batch", "Job"), r.Is("", "ReplicationController"),
		r.Group == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"}, r.Kind):
		return []string{"spec", "template"}
	}
	return nil
}

// Target is an object as a request names it, such as "pods/shop/web-0".
type Target string

// TargetOf returns the Target of one object or, without a name, of all in a namespace.
func TargetOf(resource, namespace, name string) Target {
	return Target(resource + "/" + namespace + "/" + name)
}

package workloads

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// identity is what makes two objects the same one to a cluster.
type identity struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func identityOf(u *unstructured.Unstructured) identity {
	return identity{u.GroupVersionKind().Group, u.GetKind(), u.GetNamespace(), u.GetName()}
}

func (id identity) is(group, kind string) bool { return id.Group == group && id.Kind == kind }

// String reads "StatefulSet default/ledger".
func (id identity) String() string {
	return id.Kind + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

// object is one of the user's objects, with what is remembered of it between
// stages. The exported fields are stored between the phases of verify.
type object struct {
	identity
	Version string `json:"version"`
	// Title begins its results' names, such as "StatefulSet/ledger".
	Title string `json:"title"`
	Entry string `json:"entry,omitempty"`
	// Created is the UID of what this run created, which it may remove.
	Created types.UID `json:"created,omitempty"`
	// Watched marks an object that was there before, and is only looked at.
	Watched bool `json:"watched,omitempty"`
	// Withheld says why it is not installed on this cluster; Refused, why the
	// server would not take it.
	Withheld string `json:"withheld,omitempty"`
	Refused  string `json:"refused,omitempty"`
	// Last is how it looked when it was last seen.
	Last *sighting `json:"last,omitempty"`
	// Unready and NoNewPods shorten the wait for what has failed before.
	Unready   bool `json:"unready,omitempty"`
	NoNewPods bool `json:"noNewPods,omitempty"`
	// CopyGetsReady says that a copy's pod became ready at the baseline.
	CopyGetsReady bool `json:"copyGetsReady,omitempty"`

	manifest *unstructured.Unstructured
	fromHelm bool
}

func (o *object) gvk() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: o.Group, Version: o.Version, Kind: o.Kind}
}

func (o *object) installed() bool { return o.Withheld == "" && o.Refused == "" }

// entitle gives each new object the shortest title that no other could claim.
func entitle(objects []*object) {
	forms := []func(identity) string{
		func(id identity) string { return id.Kind + "/" + id.Name },
		func(id identity) string { return id.Kind + strings.TrimSuffix("/"+id.Namespace, "/") + "/" + id.Name },
		func(id identity) string { return fmt.Sprintf("%s.%s/%s/%s", id.Kind, id.Group, id.Namespace, id.Name) },
	}
	for _, form := range forms {
		claims := map[string]int{}
		for _, o := range objects {
			claims[form(o.identity)]++
		}
		for _, o := range objects {
			if o.Title == "" && claims[form(o.identity)] == 1 {
				o.Title = form(o.identity)
			}
		}
	}
}

// templatePath is where a kind keeps its pod template, or nil.
func (id identity) templatePath() []string {
	switch {
	case id.is("batch", "CronJob"):
		return []string{"spec", "jobTemplate", "spec", "template"}
	case id.is("", "Pod"):
		return []string{}
	case id.is("batch", "Job"), id.is("", "ReplicationController"),
		id.Group == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"}, id.Kind):
		return []string{"spec", "template"}
	}
	return nil
}

// custom reports whether the kind comes from a CRD or an aggregated API.
func (id identity) custom() bool {
	return strings.Contains(id.Group, ".") && !builtInGroups[id.Group]
}

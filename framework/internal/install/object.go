package install

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/recorder"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/snapshot"
)

// Object is one of the user's objects, with what is remembered of it between
// stages. All but the manifest is stored between the phases of verify.
type Object struct {
	history.Ref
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
	// Last is how it looked at the end of the last phase.
	Last *recorder.Snapshot `json:"last,omitempty"`
	// Unready and NoNewPods shorten the wait for what has failed before.
	Unready   bool `json:"unready,omitempty"`
	NoNewPods bool `json:"noNewPods,omitempty"`
	// CopyGetsReady says that a copy's pod became ready at the baseline.
	CopyGetsReady bool `json:"copyGetsReady,omitempty"`

	Manifest *unstructured.Unstructured `json:"-"`
	// Source is where the manifest was read, as file:line.
	Source string `json:"-"`
	// Redirected says that its webhooks were pointed at this machine; StandIn, that their logic does not run there.
	Redirected, StandIn bool `json:"-"`
	// Shape is shared by workloads for which, at this stage, one copy has stood.
	Shape string `json:"-"`
	// Origin is set on what was restored from a snapshot.
	Origin   *snapshot.Origin `json:"-"`
	FromHelm bool             `json:"-"`
}

// GVK is its kind in the version of its manifest.
func (o *Object) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: o.Group, Version: o.Version, Kind: o.Kind}
}

// Installed reports whether it was put on the cluster, or was there.
func (o *Object) Installed() bool { return o.Withheld == "" && o.Refused == "" }

// Entitle gives each new object the shortest title that no other could claim.
func Entitle(objects []*Object) {
	forms := []func(history.Ref) string{
		func(id history.Ref) string { return id.Kind + "/" + id.Name },
		func(id history.Ref) string {
			return id.Kind + strings.TrimSuffix("/"+id.Namespace, "/") + "/" + id.Name
		},
		func(id history.Ref) string {
			return fmt.Sprintf("%s.%s/%s/%s", id.Kind, id.Group, id.Namespace, id.Name)
		},
	}
	for _, form := range forms {
		claims := map[string]int{}
		for _, o := range objects {
			claims[form(o.Ref)]++
		}
		for _, o := range objects {
			if o.Title == "" && claims[form(o.Ref)] == 1 {
				o.Title = form(o.Ref)
			}
		}
	}
}

// Custom reports whether its kind comes from a CRD or an aggregated API.
func (o *Object) Custom() bool { return isCustom(o.Group) }

func isCustom(group string) bool { return !manifest.BuiltIn(group) }

// Refs returns the objects' Refs.
func Refs(objects []*Object) []history.Ref {
	refs := make([]history.Ref, len(objects))
	for n, o := range objects {
		refs[n] = o.Ref
	}
	return refs
}

// FirstOfShape returns, for each object, the index of the first one that shares its Shape. Without a Shape that is its own.
func FirstOfShape(objects []*Object) []int {
	first, ofShape := make([]int, len(objects)), map[string]int{}
	for n, o := range objects {
		_, known := ofShape[o.Shape]
		if !known || o.Shape == "" {
			ofShape[o.Shape] = n
		}
		first[n] = ofShape[o.Shape]
	}
	return first
}

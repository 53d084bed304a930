package observe

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/snapshot"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Object is one of the user's objects. All but the manifest and what follows from it is stored between the phases of verify.
type Object struct {
	history.Ref
	Version string `json:"version"`
	// Title begins its results' names, such as "StatefulSet/ledger".
	Title string `json:"title"`
	Entry string `json:"entry,omitempty"`
	// Watched marks an object that was there before, and is only looked at.
	Watched bool `json:"watched,omitempty"`
	// Withheld says why it is not installed on this cluster; Refused, why the server would not take it.
	Withheld string `json:"withheld,omitempty"`
	Refused  string `json:"refused,omitempty"`
	// Cause goes with either, unless it is withheld by a limit of the provider.
	Cause *refusal.Cause `json:"cause,omitempty"`
	// CopyGetsReady is set only in state that has no baseline record to say so.
	CopyGetsReady bool `json:"copyGetsReady,omitempty"`

	Manifest *unstructured.Unstructured `json:"-"`
	// Revision changes with the manifest, so that an entry's next release gets a baseline of its own.
	Revision string `json:"-"`
	// Source is where the manifest was read, as file:line.
	Source string `json:"-"`
	// StandIn says that the logic of its webhooks does not run.
	StandIn bool `json:"-"`
	// Origin is set on what was restored from a snapshot.
	Origin *snapshot.Origin `json:"-"`
	// Lenient lets unknown fields by, as Helm does.
	Lenient bool `json:"-"`
	// Manager is the field manager that applies it on the server, or "".
	Manager string `json:"-"`
	// Shared says that it was there before that, so its manifest may be only a part of it.
	Shared bool `json:"-"`
}

// ObjectOf returns an object that is not installed.
func ObjectOf(u *unstructured.Unstructured) *Object {
	return &Object{Ref: history.RefOf(u), Version: u.GroupVersionKind().Version, Manifest: u}
}

// GVK is its kind in the version of its manifest.
func (o *Object) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: o.Group, Version: o.Version, Kind: o.Kind}
}

// Installed reports whether it was put on the cluster, or was there.
func (o *Object) Installed() bool { return o.Withheld == "" && o.Refused == "" }

// Custom reports whether its kind comes from a CRD or an aggregated API.
func (o *Object) Custom() bool { return !manifest.BuiltIn(o.Group) }

// Question returns the question whose result has this name after the object's title.
func (o *Object) Question(name string) Question {
	return Question{Suite: report.SuiteWorkloads, Subject: o.Title, Name: o.Title + " " + name}
}

// Reading is an object as the server returned it. One that is not installed has not been read.
type Reading struct {
	*Object
	// Live is nil if Err says why it could not be read.
	Live *unstructured.Unstructured
	Err  error
	// Unready is why it did not become ready; NeverReady, why that says nothing.
	Unready    error
	NeverReady string
	// Pods are its running pods.
	Pods []types.UID
}

// AssignTitles gives each new object the shortest title that no other could claim.
func AssignTitles(objects []*Object) {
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

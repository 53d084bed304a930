package install

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history/recorder"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/gitops"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Object is one of the user's objects, with what is remembered of it between stages.
type Object struct {
	observe.Object
	// Created is the UID of what this run created, which it may remove.
	Created types.UID `json:"created,omitempty"`
	// Last is how it looked at the end of the last phase.
	Last *recorder.Snapshot `json:"last,omitempty"`
	// Unready shortens the wait for what has failed before.
	Unready bool `json:"unready,omitempty"`
	// Normalized says that the baseline refused one of its fields, so it is sent as today's Flux sends it. What the
	// baseline takes is sent as written, since an older Flux keeps a field that a later release removes.
	Normalized bool `json:"normalized,omitempty"`
	// redirected says that its webhooks were pointed at this machine.
	redirected bool
	// operand says that one of the user's programs has made it.
	operand bool
}

func plain(objects []*Object) []*observe.Object {
	plain := make([]*observe.Object, len(objects))
	for n, o := range objects {
		plain[n] = &o.Object
	}
	return plain
}

func (o *Object) withhold(reason string, cause *refusal.Cause) { o.Withheld, o.Cause = reason, cause }

// adopt takes a manifest, less what "kubectl get -o yaml" adds to one.
func (o *Object) adopt(object manifest.Object, r input.Release) {
	read := object.DeepCopy() // The input may serve further runs.
	o.Manifest, o.Source, o.Lenient, o.Version = read, object.Source, r.Chart != nil, read.GroupVersionKind().Version
	o.Manager = gitops.ManagerOf(object, r.Manager, r.Argo)
	read.SetNamespace(o.Namespace)
	for _, key := range []string{"resourceVersion", "uid", "creationTimestamp", "generation", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(read.Object, "metadata", key)
	}
	if !o.Custom() {
		delete(read.Object, "status")
	}
	if !o.Is("", "Secret") { // A digest of its values is not for storing.
		content, _ := json.Marshal(read.Object) // It was read from JSON.
		o.Revision = fmt.Sprintf("%.8x", sha256.Sum256(content))
	}
	o.Normalized = o.Normalized && gitops.Normalize(o.Manager, read)
}

func (o *Object) isOthers(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != o.Manager }

package recorder

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// object is one followed object.
type object struct {
	history.Followed
	kind      schema.GroupVersionKind
	resource  schema.GroupVersionResource
	selection *fields.Selection

	// last is the newest version in the history, and pending are those that wait for Sync.
	last    *version
	pending []version
	// logged are the versions that the audit log holds, and writers is who wrote each.
	logged             []version
	writers            map[uint64]history.Writer
	deleters, creators []history.Writer

	pods map[types.UID]PodSnapshot
	// podsKnown is false until its pods have been listed, unless it began without any.
	podsKnown  bool
	autoscaler history.Autoscaler
}

// version is what the history needs of one version of an object.
type version struct {
	fields.Values
	revision   uint64
	uid        types.UID
	apiVersion string
	generation int64
	replicas   *int64
	// template is a digest of its pod template or, for a custom resource, of its spec.
	template string
	// rolls says that a pod of a new revision means a rollout.
	rolls bool
	// managers holds when each field manager last wrote.
	managers map[string]string
	needs    []history.Target
	deleted  bool
	// read marks a version that was asked for, and so was the newest then. onlyReplicas marks an answer of the scale subresource.
	read, onlyReplicas bool
	by                 history.Writer
}

// Follow begins to record an object, or takes its next manifest. Without a
// manifest, its whole spec is compared.
func (r *Recorder) Follow(followed history.Followed, kind schema.GroupVersionKind, manifest *unstructured.Unstructured) {
	selection := fields.Select(manifest)
	r.mu.Lock()
	defer r.mu.Unlock()
	o := r.objects[followed.Object]
	if o == nil {
		o = &object{writers: map[uint64]history.Writer{}, pods: map[types.UID]PodSnapshot{}, podsKnown: followed.Installed}
		r.objects[followed.Object], r.order = o, append(r.order, o)
	}
	o.Followed, o.kind, o.selection = followed, kind, selection
	if o.hasPods() {
		r.podNamespaces[followed.Object.Namespace] = true
	}
	r.Log.Record(history.Event{Followed: &followed})
}

// hasPods leaves out jobs, whose pods come and go by design.
func (o *object) hasPods() bool {
	return o.Custom || o.Object.TemplatePath() != nil && o.Object.Group != "batch"
}

// Drop ends an object's record.
func (r *Recorder) Drop(ref history.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o := r.objects[ref]; o != nil {
		delete(r.objects, ref)
		delete(r.named, name{o.resource.GroupResource(), ref.Namespace, ref.Name})
		r.order = slices.DeleteFunc(r.order, func(other *object) bool { return other == o })
		r.Log.Record(history.Event{Dropped: &ref})
	}
}

// Observe takes a server's answer about a followed object: nil if it does not
// exist. by is set if the answer is to a write.
func (r *Recorder) Observe(ref history.Ref, live *unstructured.Unstructured, by history.Writer) {
	r.mu.Lock()
	o := r.objects[ref]
	r.mu.Unlock()
	if o == nil {
		return
	}
	v := version{deleted: true}
	if live != nil {
		v = r.versionOf(o, live)
	}
	v.read, v.by = true, by
	r.add(o, v)
}

func (r *Recorder) add(o *object, v version) {
	r.mu.Lock()
	defer r.mu.Unlock()
	newest := o.last
	for n := range o.pending {
		if newest == nil || o.pending[n].revision >= newest.revision {
			newest = &o.pending[n]
		}
	}
	switch {
	case newest == nil:
	case v.uid == "": // An absence comes after all that was seen.
		v.uid, v.revision = newest.uid, newest.revision
	case maps.Equal(v.Fields, newest.Fields): // Most versions differ only in status, and can share their memory.
		v.Fields = newest.Fields
	}
	o.pending = append(o.pending, v)
}

// hasSeen needs the recorder's lock.
func (o *object) hasSeen(resourceVersion string) bool {
	revision := revisionOf(resourceVersion)
	return revision > 0 && (o.last != nil && o.last.revision >= revision ||
		slices.ContainsFunc(o.pending, func(v version) bool { return v.revision == revision }))
}

func (r *Recorder) versionOf(o *object, live *unstructured.Unstructured) version {
	r.mu.Lock()
	selection, ref, custom := o.selection, o.Object, o.Custom
	r.mu.Unlock()
	v := version{
		Values: fields.Values{Selection: selection, Fields: selection.Of(live, r.Key)}, revision: revisionOf(live.GetResourceVersion()),
		uid: live.GetUID(), apiVersion: live.GetAPIVersion(), generation: live.GetGeneration(), deleted: live.GetDeletionTimestamp() != nil,
		managers: map[string]string{}, needs: []history.Target{history.TargetOf("namespaces", "", ref.Namespace)},
	}
	if replicas, found, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); found {
		v.replicas = &replicas
	}
	path := ref.TemplatePath()
	if custom {
		path = []string{"spec"}
	}
	if len(path) > 0 {
		template, _, _ := unstructured.NestedFieldNoCopy(live.Object, path...)
		v.template = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, template))) // fmt sorts the keys of maps.
	}
	v.rolls = ref.Is("apps", "Deployment") || ref.Is("apps", "StatefulSet") && kube.Text(live.Object, "spec", "updateStrategy", "type") == "RollingUpdate"
	for _, entry := range kube.Items(live.Object, "metadata", "managedFields") {
		if manager := kube.Text(entry, "manager"); manager != kube.UserAgent && entry["subresource"] != "status" {
			v.managers[manager] += kube.Text(entry, "subresource") + kube.Text(entry, "time") + ";"
		}
	}
	for _, owner := range live.GetOwnerReferences() {
		v.needs = append(v.needs, targetOfOwner(owner, ref.Namespace))
	}
	return v
}

func targetOfOwner(owner metav1.OwnerReference, namespace string) history.Target {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
	return history.TargetOf(resource.Resource, namespace, owner.Name)
}

func (r *Recorder) takeVersions() map[*object][]version {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := map[*object][]version{}
	for _, o := range r.order {
		taken[o], o.pending = o.pending, nil
	}
	return taken
}

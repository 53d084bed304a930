package recorder

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
)

var (
	workloadKinds = map[string]string{"deployments": "Deployment", "statefulsets": "StatefulSet", "daemonsets": "DaemonSet"}
	// heartbeats are written again and again by design.
	heartbeats = []string{"leases", "events", "endpoints", "endpointslices"}
)

// lastUpdate is how an object was after a program's last update. Its fields are kept only once it has had several.
type lastUpdate struct {
	count    int
	revision string
	fields   fields.Fields
	// replaced holds, for each field, the value before its last change, and who changed that.
	replaced map[string]replacedValue
}

type replacedValue struct {
	value string
	by    history.Writer
}

// take counts an update that has stored a new version.
func (last *lastUpdate) take(now fields.Fields, updates *history.Updates) {
	changed, undoes := differences(last.fields, now), false
	for _, path := range changed {
		if earlier, known := last.replaced[path]; known && earlier.value == now[path] && !undoes {
			undoes, updates.Field, updates.Rival = true, path, earlier.by
		}
		last.replaced[path] = replacedValue{last.fields[path], updates.By}
	}
	if undoes || len(changed) == 0 && last.fields != nil { // It has then undone a write of Kubernetes' own.
		updates.Undoing++
	}
	last.fields = now
}

// Operands returns the workloads that programs have created since its last call.
func (r *Recorder) Operands() (made []history.Ref) {
	made, r.made = r.made, nil
	return made
}

func (r *Recorder) seeProgramsWrite(e auditEvent, tally *callTally) {
	ref := e.ObjectRef
	if !e.changedSomething() || !e.isOfAProgram() || slices.Contains(heartbeats, ref.Resource) || strings.HasPrefix(e.Verb, "delete") {
		return
	}
	if e.Verb == "create" || e.ResponseStatus.Code == http.StatusCreated {
		if kind := workloadKinds[ref.Resource]; kind != "" && ref.APIGroup == "apps" && ref.Name != "" {
			r.made = append(r.made, history.Ref{Group: ref.APIGroup, Kind: kind, Namespace: ref.Namespace, Name: ref.Name})
		}
		return
	}
	answer := &unstructured.Unstructured{}
	if answer.UnmarshalJSON(e.ResponseObject) != nil || answer.GetAnnotations()["control-plane.alpha.kubernetes.io/leader"] != "" {
		return
	}
	object := answer.GetKind() + " " + path.Join(ref.Namespace, ref.Name)
	updates, last := tally.updatesOf(e, object), cmp.Or(r.updated[object], &lastUpdate{replaced: map[string]replacedValue{}})
	r.updated[object], updates.Count, updates.Last = last, updates.Count+1, e.RequestReceivedTimestamp
	switch last.count++; {
	case last.revision == answer.GetResourceVersion():
		if updates.NoEffect++; updates.Undoing == 0 && ref.Resource != "secrets" {
			updates.Field = cmp.Or(updates.Field, e.overruledField(fields.Of(answer)))
		}
	case last.count > 1:
		last.take(withStatus(answer), updates)
	}
	last.revision = answer.GetResourceVersion()
}

// withStatus is every field that a writer sets.
func withStatus(u *unstructured.Unstructured) fields.Fields {
	all, owners := fields.Of(u), u.GetOwnerReferences()
	for path, value := range fields.Of(&unstructured.Unstructured{Object: map[string]any{"_status": u.Object["status"]}}) {
		all[strings.TrimPrefix(path, "_")] = value
	}
	all["metadata.finalizers"], all["metadata.ownerReferences"] = strings.Join(u.GetFinalizers(), " "), fmt.Sprint(len(owners))
	return all
}

func (t *callTally) updatesOf(e auditEvent, object string) *history.Updates {
	sort := callSort{by: e.writer(), resource: object}
	if t.updates == nil {
		t.updates = map[callSort]*history.Updates{}
	}
	if t.updates[sort] == nil {
		t.updates[sort] = &history.Updates{By: sort.by, Object: object, First: e.RequestReceivedTimestamp}
		t.events = append(t.events, history.Event{Updates: t.updates[sort]})
	}
	return t.updates[sort]
}

// overruledField is one that the server has put back: a patch removes it, or an update lacks it.
func (e auditEvent) overruledField(stored fields.Fields) string {
	sent := &unstructured.Unstructured{}
	if json.Unmarshal(e.RequestObject, &sent.Object) != nil {
		return ""
	}
	if sent.GetKind() != "" && e.Verb == "patch" { // An apply holds the whole object.
		return ""
	}
	if e.Verb == "update" {
		return cmp.Or(differences(fields.Of(sent), stored)...)
	}
	for path, content := "", sent.Object; len(content) > 0; {
		name := slices.Max(slices.Collect(maps.Keys(content)))
		path = strings.TrimPrefix(path+"."+name, ".")
		if content, _ = content[name].(map[string]any); len(content) == 0 {
			return path
		}
	}
	return ""
}

// differences is empty if nothing is known of before.
func differences(before, now fields.Fields) []string {
	if before == nil {
		return nil
	}
	paths := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(now)))))
	return slices.DeleteFunc(paths, func(path string) bool { return before[path] == now[path] || fields.IsSize(path) })
}

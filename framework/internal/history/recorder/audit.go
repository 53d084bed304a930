package recorder

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/internal/kube"
)

type auditState struct {
	// requests wait for Sync, which puts them before what they may have caused.
	requests []history.Event
	// podDeleters holds who first deleted each pod, by its UID or, for an eviction, by its Target.
	podDeleters map[string]history.Writer
	deprecated  map[history.Deprecated]bool
	wrote       map[string]bool
	// made holds the workloads that programs have created, until Operands takes them.
	made    []history.Ref
	updated map[string]*lastUpdate
}

func newAuditState() auditState {
	return auditState{podDeleters: map[string]history.Writer{}, deprecated: map[history.Deprecated]bool{}, wrote: map[string]bool{}, updated: map[string]*lastUpdate{}}
}

type auditEvent struct {
	Verb, RequestURI, UserAgent string
	User                        struct{ Username string }
	ObjectRef                   struct{ APIGroup, APIVersion, Resource, Subresource, Namespace, Name string }
	ResponseStatus              struct {
		Code            int
		Reason, Message string
	}
	RequestReceivedTimestamp time.Time
	RequestObject            json.RawMessage
	ResponseObject           json.RawMessage
	Annotations              map[string]string
}

func (e auditEvent) writer() history.Writer {
	program, _, _ := strings.Cut(e.UserAgent, "/")
	return history.Writer{User: e.User.Username, Manager: program}
}

// ReadAuditLog takes in the new audit events, where there is a log.
func (r *Recorder) ReadAuditLog(ctx context.Context) error {
	if r.AuditLog == nil {
		return nil
	}
	r.locate(ctx, slices.DeleteFunc(slices.Clone(r.order), func(o *object) bool { return !o.resource.Empty() }))
	log, err := r.AuditLog(ctx)
	if err == nil {
		err = errors.Join(r.readAuditEvents(log), log.Close())
	}
	if err != nil {
		return fmt.Errorf("reading the audit log: %w", err)
	}
	return nil
}

// MayHaveWritten reports whether a user has changed anything since the last such question.
func (r *Recorder) MayHaveWritten(ctx context.Context, user string) (bool, error) {
	err := r.ReadAuditLog(ctx)
	defer delete(r.wrote, user)
	return r.AuditLog == nil || r.wrote[user], err
}

func (r *Recorder) readAuditEvents(log io.Reader) error {
	var calls callTally
	defer func() { r.Log.Record(calls.events...) }()
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadBytes('\n')
		// Most lines are skewwalk's own calls, which are not worth decoding.
		own := bytes.Contains(line, []byte(`"userAgent":"`+kube.UserAgent+`"`)) && !bytes.Contains(line, []byte(`"username":"`+history.UserPrefix))
		var e auditEvent
		if !own && json.Unmarshal(line, &e) == nil { // A server that was killed may have left half a line.
			r.seeDeprecated(e)
			r.seeWrite(e)
			calls.add(e)
			r.seeProgramsWrite(e, &calls)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// ourCaller matches the programs whose calls are not the user's to mend.
var ourCaller = regexp.MustCompile(`^(skewwalk(-broker|-olm|-marketplace)?$|(kube-(apiserver|controller-manager|scheduler|proxy)|kubelet|kubeadm)/)`)

func (r *Recorder) seeDeprecated(e auditEvent) {
	if e.Annotations["k8s.io/deprecated"] != "true" || ourCaller.MatchString(e.UserAgent) {
		return
	}
	call := history.Deprecated{
		By: e.writer(), API: path.Join(e.ObjectRef.APIGroup, e.ObjectRef.APIVersion) + " " + e.ObjectRef.Resource, RemovedIn: e.Annotations["k8s.io/removed-release"],
	}
	if !r.deprecated[call] {
		r.deprecated[call] = true
		r.Log.Record(history.Event{Deprecated: &call})
	}
}

func (e auditEvent) changedSomething() bool {
	if e.ResponseStatus.Code >= http.StatusMultipleChoices || strings.Contains(e.RequestURI, "dryRun=") {
		return false
	}
	if strings.HasPrefix(e.Verb, "delete") {
		var options metav1.DeleteOptions
		return json.Unmarshal(e.RequestObject, &options) != nil || len(options.DryRun) == 0
	}
	return slices.Contains([]string{"create", "update", "patch"}, e.Verb) || e.ObjectRef.Subresource == "exec"
}

func (r *Recorder) seeWrite(e auditEvent) {
	if !e.changedSomething() {
		return
	}
	if e.ObjectRef.Resource == "namespaces" {
		e.ObjectRef.Namespace = ""
	}
	// The answer is the object, a Status, or the list of what a deletecollection took.
	var answer struct {
		Metadata metav1.ObjectMeta
		Items    []struct{ Metadata metav1.ObjectMeta }
	}
	if strings.HasPrefix(e.Verb, "delete") {
		_ = json.Unmarshal(e.ResponseObject, &answer) // Without one, the name has to do.
	}
	if e.Verb != "deletecollection" {
		r.seeWriteOf(e, e.ObjectRef.Name, answer.Metadata.UID)
	}
	for _, item := range answer.Items {
		r.seeWriteOf(e, item.Metadata.Name, item.Metadata.UID)
	}
}

func (r *Recorder) seeWriteOf(e auditEvent, objectName string, uid types.UID) {
	ref, by := e.ObjectRef, e.writer()
	target := history.TargetOf(ref.Resource, ref.Namespace, objectName)
	deletes := strings.HasPrefix(e.Verb, "delete") || ref.Subresource == "eviction"
	r.mu.Lock()
	o := r.named[name{schema.GroupResource{Group: ref.APIGroup, Resource: ref.Resource}, ref.Namespace, objectName}]
	followsPods := r.podNamespaces[ref.Namespace] || r.podNamespaces[""]
	r.mu.Unlock()

	if key := cmp.Or(string(uid), string(target)); deletes && ref.Resource == "pods" && followsPods && r.podDeleters[key].User == "" {
		r.podDeleters[key] = by
	}
	// A followed object's updates show as what they changed, and a namespace's disturb nothing.
	if strings.HasPrefix(by.User, history.UserPrefix) && len(r.order) > 0 {
		r.wrote[by.User] = true
		if deletes || ref.Resource == "pods" || o == nil && ref.Resource != "namespaces" {
			custom := !kube.BuiltInTypes.IsGroupRegistered(ref.APIGroup)
			request := &history.Request{Target: target, Verb: e.Verb, By: by, Namespace: ref.Namespace, Custom: custom}
			r.requests = append(r.requests, history.Event{Request: request})
		}
	}
	switch {
	case o == nil:
	case deletes:
		o.deleters = append(o.deleters, by)
	case e.Verb == "create" && ref.Subresource == "":
		o.creators = append(o.creators, by)
	default:
		r.seeUpdate(o, e)
	}
}

func (r *Recorder) seeUpdate(o *object, e auditEvent) {
	answer := &unstructured.Unstructured{}
	if answer.UnmarshalJSON(e.ResponseObject) != nil {
		return
	}
	// An update that changes nothing answers with the version of the writer before it.
	revision := revisionOf(answer.GetResourceVersion())
	if _, written := o.writers[revision]; written || revision == 0 {
		return
	}
	o.writers[revision] = e.writer()
	if e.ObjectRef.Subresource == "scale" {
		replicas := kube.Number(answer.Object, "spec", "replicas")
		o.logged = append(o.logged, version{revision: revision, uid: answer.GetUID(), replicas: &replicas, onlyReplicas: true})
	} else if answer.GetAPIVersion() == o.resource.GroupVersion().String() && answer.GetKind() == o.Object.Kind {
		o.logged = append(o.logged, r.versionOf(o, answer))
	}
}

func (r *Recorder) deleterOf(p pod) history.Writer {
	target := string(history.TargetOf("pods", p.namespace, p.Name))
	by := cmp.Or(r.podDeleters[target], r.podDeleters[string(p.UID)])
	delete(r.podDeleters, target)
	delete(r.podDeleters, string(p.UID))
	return by
}

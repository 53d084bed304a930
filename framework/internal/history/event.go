package history

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/outage"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Event is one thing that was seen. Exactly one of its pointers is set.
type Event struct {
	At    time.Time `json:"at"`
	Stage string    `json:"stage"`

	Followed *Followed `json:"followed,omitempty"`
	Titled   *Titled   `json:"titled,omitempty"`
	// Dropped is an object that is no longer among the user's.
	Dropped *Ref     `json:"dropped,omitempty"`
	Write   *Write   `json:"write,omitempty"`
	Pod     *Pod     `json:"pod,omitempty"`
	Request *Request `json:"request,omitempty"`
	// Updated lists the objects that were given a harmless update; Settled, those seen at rest.
	Updated    []Ref       `json:"updated,omitempty"`
	Settled    []Ref       `json:"settled,omitempty"`
	Autoscaler *Autoscaler `json:"autoscaler,omitempty"`
	Node       *Node       `json:"node,omitempty"`
	Gap        *Gap        `json:"gap,omitempty"`
	Started    *Started    `json:"started,omitempty"`
	Exit       *Exit       `json:"exit,omitempty"`
	Samples    *Samples    `json:"samples,omitempty"`
	Deprecated *Deprecated `json:"deprecated,omitempty"`
	Calls      *Calls      `json:"calls,omitempty"`
	Warning    *Warning    `json:"warning,omitempty"`
	Blocked    *Blocked    `json:"blocked,omitempty"`
	Updates    *Updates    `json:"updates,omitempty"`
}

// Blocked is a pod that a drain had to force out.
type Blocked struct {
	Node    string        `json:"node"`
	Cause   refusal.Cause `json:"cause"`
	Message string        `json:"message"`
	Pod     types.UID     `json:"pod,omitempty"`
	// Budget is set if the cause is one budget.
	Budget Ref `json:"budget,omitzero"`
	// BarePod is set if the cause is its lack of a controller.
	BarePod *Ref `json:"barePod,omitempty"`
	// PlatformForces says that the real upgrade would force it out too.
	PlatformForces bool `json:"platformForces,omitempty"`
}

// Followed begins the record of one of the user's objects.
type Followed struct {
	Object Ref `json:"object"`
	// Installed says that this run has just created it, so its pods are still to come.
	Installed bool `json:"installed,omitempty"`
	// ReadOnly marks an object that was there before, and has no manifest.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Custom says that an operator, not Kubernetes, looks after its pods.
	Custom bool `json:"custom,omitempty"`
	// Operand marks a workload that one of the user's programs has made.
	Operand bool `json:"operand,omitempty"`
	// Expires says that it asks to be deleted once it has finished.
	Expires bool `json:"expires,omitempty"`
}

// Titled gives an object the title that begins its results' names.
type Titled struct {
	Object Ref    `json:"object"`
	Title  string `json:"title"`
}

// Writer is who made a change, as far as that is known.
type Writer struct {
	// User is from the audit log; Manager, from the object's managed fields or the user agent.
	User    string `json:"user,omitempty"`
	Manager string `json:"manager,omitempty"`
	// Server says that nobody wrote: the API server reads the same stored object differently.
	Server bool `json:"server,omitempty"`
}

// Write is a difference between two successive versions of a followed object.
type Write struct {
	Object Ref       `json:"object"`
	UID    types.UID `json:"uid"`
	By     Writer    `json:"by,omitzero"`
	// Changes are those of the fields that the user set.
	Changes []Change `json:"changes,omitempty"`
	// Edited says that its generation moved, or that it has none.
	Edited bool `json:"edited,omitempty"`
	// Template says that its pod template, or a custom resource's spec, changed.
	Template bool `json:"template,omitempty"`
	// Replicas is set if that number changed.
	Replicas *int64 `json:"replicas,omitempty"`
	Deleted  bool   `json:"deleted,omitempty"`
	Created  bool   `json:"created,omitempty"`
	// Needs lists what takes the object along when it is deleted.
	Needs []Target `json:"needs,omitempty"`
}

// Absent stands for the value of a field that is not there.
const Absent = "(absent)"

// Change is one field's values. A Secret's are hidden.
type Change struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// PodChange is what happened to a pod.
type PodChange string

// The changes of a pod.
const (
	// PodPresent is a pod that was there before the record began.
	PodPresent   PodChange = "present"
	PodCreated   PodChange = "created"
	PodRestarted PodChange = "restarted"
	// PodRemoved is a pod that was deleted, has failed, or has left its owner.
	PodRemoved  PodChange = "removed"
	PodFinished PodChange = "finished"
)

// Pod is a change of a pod that a followed object controls, directly or not.
type Pod struct {
	Object Ref       `json:"object"`
	Change PodChange `json:"change"`
	Name   string    `json:"name"`
	UID    types.UID `json:"uid"`
	Node   string    `json:"node,omitempty"`
	// Revision is set where a new one can only come from a rollout.
	Revision string `json:"revision,omitempty"`
	Daemon   bool   `json:"daemon,omitempty"`
	By       Writer `json:"by,omitzero"`
	// Container has restarted, which took its count From one number To another.
	Container string `json:"container,omitempty"`
	From      int32  `json:"from,omitempty"`
	To        int32  `json:"to,omitempty"`
	// Reason is the kubelet's, for a restart or a failure.
	Reason string `json:"reason,omitempty"`
	// Needs lists the pod itself, its owners, its node and its namespace.
	Needs []Target `json:"needs,omitempty"`
}

// Request is a write, by anybody but Kubernetes itself, to something that pods or objects need.
type Request struct {
	Target Target `json:"target"`
	Verb   string `json:"verb"`
	By     Writer `json:"by"`
	// Namespace is the target's, and Custom says that it is a custom resource.
	Namespace string `json:"namespace,omitempty"`
	Custom    bool   `json:"custom,omitempty"`
}

// Autoscaler is the range in which an autoscaler keeps an object's replicas. Max is 0 once there is none.
type Autoscaler struct {
	Object Ref   `json:"object"`
	Min    int64 `json:"min"`
	Max    int64 `json:"max"`
}

// Node says how a node differs from the last observation.
type Node struct {
	Name       string `json:"name"`
	Replaced   bool   `json:"replaced,omitempty"`
	Rebooted   bool   `json:"rebooted,omitempty"`
	NewKubelet bool   `json:"newKubelet,omitempty"`
	// Cordoned says that it is now, or was then.
	Cordoned bool `json:"cordoned,omitempty"`
}

// Gap is something that the recorder could not see. With an Object, that could not be compared.
type Gap struct {
	Object *Ref   `json:"object,omitempty"`
	Reason string `json:"reason"`
}

// Started ties a program to the user that it calls the API as.
type Started struct {
	Program string `json:"program"`
	User    string `json:"user"`
}

// Exit is the end of a process or container that nothing asked for.
type Exit struct {
	// Program is an add-on, an exec entry or, with Component, a part of Kubernetes.
	Program   string `json:"program"`
	Component bool   `json:"component,omitempty"`
	Node      string `json:"node,omitempty"`
	// Since is when it had started, if that is known.
	Since     time.Time `json:"since,omitzero"`
	Status    string    `json:"status,omitempty"`
	LastLines string    `json:"lastLines"`
	// ServerReady says that its API server was asked at once, and was ready.
	ServerReady bool `json:"serverReady,omitempty"`
}

// CleanExit is the Status of a program that ended without an error.
const CleanExit = "exit status 0"

// Samples is what one probe saw during a step, or between that and the next.
type Samples struct {
	Probe        string            `json:"probe"`
	BetweenSteps bool              `json:"betweenSteps,omitempty"`
	Count        int               `json:"count"`
	Outages      []outage.Interval `json:"outages,omitempty"`
	// Waits are a step's good samples that were slow, for a probe with Needs.
	Waits  []outage.Interval `json:"waits,omitempty"`
	Budget time.Duration     `json:"budget"`
	// OwnBudget says that the user set Budget, which then counts a step's expected outages too.
	OwnBudget bool `json:"ownBudget,omitempty"`
	// Needs names the programs without which it cannot succeed; NeedsAll, those of which it needs every instance.
	Needs    []string `json:"needs,omitempty"`
	NeedsAll []string `json:"needsAll,omitempty"`
	// Users says that the target is the user's own.
	Users bool `json:"users,omitempty"`
	// FailingBefore and FailingAfter give the cause if it was out at the start, or has not recovered.
	FailingBefore string `json:"failingBefore,omitempty"`
	FailingAfter  string `json:"failingAfter,omitempty"`
	// Skipped says why it was not meant to sample; Error, why it could not.
	Skipped string `json:"skipped,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Deprecated is a caller's first use of a deprecated API.
type Deprecated struct {
	By        Writer `json:"by"`
	API       string `json:"api"`
	RemovedIn string `json:"removedIn,omitempty"`
}

// Warning is what an API server said of one of the user's objects.
type Warning struct {
	Object Ref    `json:"object"`
	Text   string `json:"text"`
}

// Calls is how one program's requests of one sort were answered since the last such event.
type Calls struct {
	By Writer `json:"by"`
	// Resource has its group but no version, so that a program may move from one to another.
	Resource string `json:"resource"`
	Verb     string `json:"verb"`
	// Succeeded is the time of the last success, and Refused the last few answers of 403, 404 and 422.
	Succeeded time.Time `json:"succeeded,omitzero"`
	Refused   []Refusal `json:"refused,omitempty"`
}

// Updates is one program's updates of one object since the last such event.
type Updates struct {
	By     Writer `json:"by"`
	Object string `json:"object"`
	Count  int    `json:"count"`
	// NoEffect counts those that left the stored object as it was.
	NoEffect int `json:"noEffect,omitempty"`
	// Undoing counts those that put back what another write had changed, and Rival made the last such write, if that is known.
	Undoing int       `json:"undoing,omitempty"`
	Rival   Writer    `json:"rival,omitzero"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
	// Field is one that the last was about, if that is known.
	Field string `json:"field,omitempty"`
}

// Refusal is one refused request.
type Refusal struct {
	At      time.Time `json:"at"`
	Code    int       `json:"code"`
	Version string    `json:"version"`
}

// Self is the User of skewwalk's own harmless updates.
const Self = "skewwalk"

// UserPrefix begins the users that skewwalk issues to commands and upgrades.
const UserPrefix = "skewwalk:"

// IsKubernetes reports whether the writer is one of Kubernetes' own controllers
// or, since those are not all in the audit log, is unknown.
func (w Writer) IsKubernetes() bool {
	return w.User == "" || strings.HasPrefix(w.User, "system:serviceaccount:kube-system:") && w.Manager == string(skew.ControllerManager)
}

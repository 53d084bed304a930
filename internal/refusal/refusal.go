// Package refusal says why a request to an API server failed. No other package reads a server's error.
package refusal

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Reason is the kind of a cause.
type Reason string

// The server has looked at the object, and will not take it.
const (
	NotServed    Reason = "not-served"
	Invalid      Reason = "invalid"
	UnknownField Reason = "unknown-field"
	// Denied is the answer of an admission rule.
	Denied Reason = "denied"
	// Missing is something that the object needs, such as its ServiceAccount.
	Missing Reason = "missing"
	Other   Reason = "other"
)

// The cluster does not work.
const (
	WebhookDown Reason = "webhook-down"
	ServerFault Reason = "server-fault"
	Budget      Reason = "disruption-budget"
	// BlocksDrain is a pod's finalizer, or its lack of a controller.
	BlocksDrain Reason = "blocks-drain"
	// Unprotected is a Service all of whose pods may be evicted together.
	Unprotected Reason = "unprotected"
)

// The answer is about the moment, and not about the object.
const (
	NotFound      Reason = "not-found"
	AlreadyExists Reason = "already-exists"
	Quota         Reason = "quota"
	NoDryRun      Reason = "no-dry-run"
	// NamespaceGone is a namespace that is being deleted, or is not there.
	NamespaceGone Reason = "namespace-gone"
	NoRights      Reason = "no-rights"
	Unanswered    Reason = "unanswered"
)

// An input could not be read or installed.
const (
	UnknownHost     Reason = "unknown-host"
	OtherRepository Reason = "other-repository"
	// Unreadable is a Secret or a ConfigMap that is encrypted, or is not in the checkout.
	Unreadable  Reason = "unreadable"
	NoAPIGroup  Reason = "no-api-group"
	Unsupported Reason = "unsupported"
)

// Cause is why something was refused, failed or could not be checked.
type Cause struct {
	// ID is the same for all that have this cause, whatever their names and the stage.
	ID     string `json:"id"`
	Reason Reason `json:"reason,omitempty"`
	// Name is what it is about, where that is an API, a host or an object.
	Name string `json:"name,omitempty"`
	// Message is set where the cause says more, or says it more briefly, than a result's own.
	Message string `json:"message,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
	// Subject is the title of the user's object that is to blame, in a result that is about no object.
	Subject string `json:"subject,omitempty"`
}

// Error is an error whose cause is known where it arises.
type Error struct {
	Cause
	Err error
}

func (e Error) Error() string { return e.Err.Error() }
func (e Error) Unwrap() error { return e.Err }

// varying matches the words that differ between two occurrences of one cause: numbers, versions and generated names.
var varying = regexp.MustCompile(`[\w.:-]*\d[\w.:-]*|[\w.-]+-[b-df-hj-np-tv-xz]{5}\b`)

// NewCause returns a cause that is told from others by its reason and a text.
func NewCause(reason Reason, text string) Cause {
	return Named(reason, varying.ReplaceAllString(text, "#"))
}

// Named is NewCause for a text that is a name, of which every character counts.
func Named(reason Reason, name string) Cause {
	return Cause{ID: fmt.Sprintf("%.6x", sha256.Sum256([]byte(string(reason)+" "+name))), Reason: reason}
}

// About returns the cause that a reason has for one API, host or object.
func About(reason Reason, name string) Cause {
	cause := Named(reason, name)
	cause.Name = name
	return cause
}

// OfProgram is the cause of whatever follows from a program's exit.
func OfProgram(name string) Cause { return Named(Other, "the program "+name) }

// OfFewerNodes is the cause of whatever follows when a DaemonSet no longer matches some nodes.
func OfFewerNodes(daemonSet fmt.Stringer) Cause {
	cause := Named(Other, "fewer nodes for "+daemonSet.String()).Saying("It no longer matches all the nodes that it ran on.")
	cause.Remedy = "Fit its node selector and tolerations to the nodes' new labels and taints."
	return cause
}

// Saying returns the cause with a message.
func (c Cause) Saying(message string) Cause {
	c.Message = message
	return c
}

// NotServedError says that a server lacks an API. instead is a version that has the kind, or "".
func NotServedError(kind schema.GroupVersionKind, server, instead string) error {
	cause := notServed(kind.GroupVersion().String(), kind.Kind)
	if instead != "" {
		cause.Remedy = "Move to " + instead + "."
	}
	return Error{cause, fmt.Errorf("%s %s is not served by kube-apiserver %s", kind.GroupVersion(), kind.Kind, server)}
}

func notServed(apiVersion, kind string) Cause {
	return About(NotServed, apiVersion+" "+kind).Saying(apiVersion + " " + kind + " is not served.")
}

var noMatches = regexp.MustCompile(`no matches for kind \\?"(\w+)\\?" in version \\?"([\w./-]+)`)

// NotServedIn returns the APIs that kubectl, Helm or controller-runtime says are not served.
func NotServedIn(output string) (causes []Cause) {
	for _, match := range noMatches.FindAllStringSubmatch(output, -1) {
		if cause := notServed(match[2], match[1]); !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	return causes
}

// Is reports whether an error has one of the reasons.
func Is(err error, reasons ...Reason) bool {
	return err != nil && slices.Contains(reasons, Classify(err).Reason)
}

// AboutContent reports whether the server has judged the object itself.
func (r Reason) AboutContent() bool {
	return slices.Contains([]Reason{NotServed, Invalid, UnknownField, Denied, Missing, Other}, r)
}

// ByOwnRules reports whether a valid object was kept out by the cluster's admission, quotas or rights.
func ByOwnRules(err error) bool { return Is(err, Denied, WebhookDown, Quota, NoRights) }

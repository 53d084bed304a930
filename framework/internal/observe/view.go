package observe

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input/bundle"
	"github.com/skewwalk/skewwalk/framework/internal/metrics"
)

// Stage is a place in the walk.
type Stage struct {
	ID   string
	Step skew.Step
	// Next is the step that follows, or nil at the last stage.
	Next *skew.Step
}

// IsBaseline reports whether no step has been taken.
func (s Stage) IsBaseline() bool { return s.Step.Kind == skew.StepBaseline }

// View is a stage as every check sees it. No check changes it.
type View struct {
	Stage
	RunID string
	// RealNodes says that kubelets run the pods; Managed, that skewwalk started the cluster.
	RealNodes, Managed bool
	// Exhaustive says that nothing is carried over from an earlier stage.
	Exhaustive   bool
	ReadyTimeout time.Duration
	// Objects are the user's, as they were read at rest before any check touched them.
	Objects []*Reading
	Sources []Source
	// ForcedDown lists the controllers whose last ready pod the step has forced out.
	ForcedDown []types.UID
	// API is the server that has just changed, or else the newest.
	API, Oldest, Newest API
	Baseline            Baseline
	// Limit states, once in a run, what cannot be checked.
	Limit, Warn func(string)
}

// Baseline lets a check fit its effort to the earlier answers: wait less for what is failing, or ask again where an answer is new.
type Baseline interface {
	Record(key string) Record
	Differs(key string, now *Stored) bool
	// Metrics is nil until they have been observed.
	Metrics() metrics.ByComponent
	// IsListed reports whether the report has a subject's change of this cause.
	IsListed(subject, cause string) bool
	// PassedAt returns the stage that last asked a question, if its result has passed from there on, and else "".
	PassedAt(suite, name string) (stage string, sinceCarried bool)
}

// WriteMode says whether a write is stored.
type WriteMode int

// The modes.
const (
	ForReal WriteMode = iota
	DryRun
	// DryRunOnce is a dry run that is not sent if the server has already accepted the same in this stage.
	DryRunOnce
)

// API is one API server.
type API interface {
	Release() skew.Version
	// Get reads an object in the kind's version or, since a stored object outlives its API, in any other.
	Get(ctx context.Context, ref history.Ref, version string) (*unstructured.Unstructured, error)
	// GetAs reads an object in one API version, so that the server can warn of that.
	GetAs(ctx context.Context, o *Object, apiVersion string) error
	// List takes "" for all namespaces and all labels.
	List(ctx context.Context, kind schema.GroupVersionKind, namespace, selector string) ([]unstructured.Unstructured, error)
	// Follow watches the objects that have a label. It calls check after each event, and every second, until that
	// returns nil or an await.Final error, or the time is up. A watch that the server refuses is the second result.
	Follow(ctx context.Context, of Selection, limit time.Duration, check func([]unstructured.Unstructured) error) (unmet, failure error)
	// ListLabelled returns the objects of every built-in kind that have a label.
	ListLabelled(ctx context.Context, label string) ([]metav1.PartialObjectMetadata, error)
	// Create validates as for the user's object of, which also gets the server's warnings. That is nil for a copy.
	Create(ctx context.Context, u *unstructured.Unstructured, of *Object, mode WriteMode) (*unstructured.Unstructured, error)
	// Apply is "kubectl apply" of an object, of which previous was applied last. It reads the object unless live is given.
	Apply(ctx context.Context, o *Object, previous, live *unstructured.Unstructured, mode WriteMode) (*unstructured.Unstructured, error)
	// Annotate is an update that should change nothing else.
	Annotate(ctx context.Context, o *Object, value string, mode WriteMode) (*unstructured.Unstructured, error)
	// Remove deletes the very object that Create returned.
	Remove(ctx context.Context, created *unstructured.Unstructured) error
	// Events and PodLog are evidence, and give the reason as text where they cannot read.
	Events(ctx context.Context, namespace, prefix string) string
	PodLog(ctx context.Context, pod *corev1.Pod, lines int64) string
}

// Selection is the objects of one kind and namespace that have a label.
type Selection struct {
	Kind                schema.GroupVersionKind
	Namespace, Selector string
}

// ListAs is API.List for a kind of the core group.
func ListAs[T any](ctx context.Context, api API, kind, namespace, selector string) ([]T, error) {
	items, err := api.List(ctx, corev1.SchemeGroupVersion.WithKind(kind), namespace, selector)
	typed := make([]T, len(items))
	for n := 0; n < len(items) && err == nil; n++ {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(items[n].Object, &typed[n])
	}
	return typed, err
}

// Source is a chart, an Application or a bundle, from which objects are rendered.
type Source struct {
	Title string
	// Chart is empty for plain manifests, and HelmRelease unless Helm installs it.
	Chart, HelmRelease string
	// NotInstalled is why its install failed.
	NotInstalled error
	// Bundle is set on an operator's, and Replaced in the stage of its upgrade.
	Bundle, Replaced *bundle.Bundle
	// Render changes nothing. It fails where Helm itself would refuse the upgrade.
	Render func(context.Context) (Rendering, error)
}

// Rendering is what a source's next helm upgrade or sync would send.
type Rendering struct {
	Objects []Update
	Hooks   []*Object
}

// Update is an object as it is rendered now. Installed is the same one as it was installed, or nil.
type Update struct{ Rendered, Installed *Object }

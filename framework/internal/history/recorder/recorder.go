// Package recorder watches the user's objects, their pods and the nodes, and
// appends what happens to the history. It decides nothing.
//
// Watches, lists and the audit log all report versions. They wait in memory until
// Sync, which orders them by resource version and records the differences.
package recorder

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// Config is what a Recorder works with.
type Config struct {
	Log *history.Log
	// Watch keeps watches open. Without it the history is what successive lists can tell.
	Watch bool
	// AuditLog returns the audit events since its last call. It is nil where there is no log.
	AuditLog func(context.Context) (io.ReadCloser, error)
	Key      fields.Key
}

// Server is the API server that the recorder reads from during a stage.
type Server struct {
	*kube.Clients
	// Locate returns the resource of a kind, in another version if this one is not served.
	Locate func(context.Context, schema.GroupVersionKind) (schema.GroupVersionResource, error)
}

// Recorder follows objects. Observe may be called side by side; the other methods, one at a time.
type Recorder struct {
	Config
	server   Server
	dynamic  dynamic.Interface
	metadata metadata.Interface

	// watches holds what ends each open watch.
	watches  map[schema.GroupVersionResource]context.CancelFunc
	watching sync.WaitGroup

	mu      sync.Mutex
	objects map[history.Ref]*object
	order   []*object
	// named finds an object by the name that watches and the audit log give it.
	named map[name]*object
	podState
	auditState
	nodes map[string]NodeSnapshot
}

type name struct {
	schema.GroupResource
	namespace, name string
}

// New returns a recorder that follows nothing yet.
func New(config Config) *Recorder {
	return &Recorder{
		Config: config, watches: map[schema.GroupVersionResource]context.CancelFunc{},
		objects: map[history.Ref]*object{}, named: map[name]*object{}, podState: newPodState(), auditState: newAuditState(),
	}
}

// Enter makes the recorder read from the server that a stage's checks use, since
// servers of two releases can show one stored object differently.
func (r *Recorder) Enter(server Server) (err error) {
	if r.server.Clients != nil && r.server.Plain.Host == server.Plain.Host {
		r.server.Locate = server.Locate // The watches go on with the clients that they have.
		return nil
	}
	r.Stop()
	r.server = server
	if r.dynamic, err = dynamic.NewForConfig(server.Config); err != nil {
		return err
	}
	r.metadata, err = metadata.NewForConfig(server.Config)
	return err
}

// Stop closes the watches.
func (r *Recorder) Stop() {
	for _, cancel := range r.watches {
		cancel()
	}
	clear(r.watches)
	r.watching.Wait()
}

// Sync records all that has happened before its call.
func (r *Recorder) Sync(ctx context.Context) error {
	if len(r.order) == 0 && len(r.programs) == 0 {
		return r.ReadAuditLog(ctx)
	}
	sources := r.sources(ctx)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	listed := make([]string, len(sources))
	for n, source := range sources {
		group.Go(func() (err error) {
			listed[n], err = source.list(groupCtx)
			return err
		})
	}
	group.Go(func() error { return r.recordNodes(groupCtx) })
	group.Go(func() error { return r.recordAutoscalers(groupCtx) })
	if err := group.Wait(); err != nil {
		return fmt.Errorf("recording the history: %w", err)
	}
	if r.Watch {
		r.keepWatching(ctx, sources, listed)
	}
	// What is taken first is sure to be in the audit log that is read next.
	versions, pods := r.takeVersions(), r.takePods()
	if err := r.ReadAuditLog(ctx); err != nil {
		return err
	}
	return r.record(ctx, versions, pods)
}

const parallelism = 8

// ordered is an event at its place in etcd's order of writes.
type ordered struct {
	revision uint64
	history.Event
}

func (r *Recorder) record(ctx context.Context, versions map[*object][]version, pods []pod) error {
	if err := r.learnOwners(ctx, pods); err != nil {
		return fmt.Errorf("finding the owners of pods: %w", err)
	}
	exits := r.programExits(ctx, pods)
	r.mu.Lock()
	defer r.mu.Unlock()
	var events []ordered
	for _, o := range r.order {
		events = append(events, r.writesOf(o, versions[o])...)
	}
	events = append(events, r.podEvents(pods)...)
	slices.SortStableFunc(events, func(a, b ordered) int { return cmp.Compare(a.revision, b.revision) })
	r.Log.Record(r.requests...)
	r.requests = nil
	for _, event := range events {
		r.Log.Record(event.Event)
	}
	r.Log.Record(exits...)
	return nil
}

// revisionOf returns 0 for the resource version of a server that does not use numbers.
func revisionOf(resourceVersion string) uint64 {
	revision, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return revision
}

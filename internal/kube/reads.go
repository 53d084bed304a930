package kube

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/skewwalk/skewwalk/internal/await"
)

// longestWatch is how long a check is left alone, since it may also depend on something that it did not read.
const longestWatch = time.Second

// Watchable returns a client whose Get and List tell UntilWatched what to watch.
func Watchable(c client.WithWatch) client.WithWatch {
	return interceptor.NewClient(c, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
			err := c.Get(ctx, key, object, options...)
			only := client.ListOptions{Namespace: key.Namespace, FieldSelector: fields.OneTermEqualSelector("metadata.name", key.Name)}
			if err == nil {
				noteRead(ctx, c, object, only, object.GetResourceVersion())
			} else if client.IgnoreNotFound(err) == nil {
				noteRead(ctx, c, object, only, "")
			}
			return err
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			err := c.List(ctx, list, options...)
			if err == nil {
				noteRead(ctx, c, list, *new(client.ListOptions).ApplyOptions(options), list.GetResourceVersion())
			}
			return err
		},
	})
}

// UntilWatched is await.Until, but repeats a check only once something that it read through a Watchable client has changed.
// A check that read nothing, or whose watch was refused or has ended, is polled.
func UntilWatched(ctx context.Context, check func(context.Context) error) error {
	r := &reads{known: map[string]bool{}, changed: make(chan struct{}, 1), lost: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, readsKey{}, r))
	defer r.watches.Wait()
	defer cancel()
	return await.UntilAfter(ctx, r.awaitChange, check)
}

type readsKey struct{}

// reads is what the check of one UntilWatched has read.
type reads struct {
	mu    sync.Mutex
	known map[string]bool
	// unwatched is opened only when the check has failed, since most pass at once.
	unwatched []func(context.Context) (watch.Interface, error)

	watches       sync.WaitGroup
	changed, lost chan struct{}
	lose          sync.Once
}

func noteRead(ctx context.Context, c client.WithWatch, of runtime.Object, options client.ListOptions, version string) {
	r, waiting := ctx.Value(readsKey{}).(*reads)
	if !waiting {
		return
	}
	kind, err := c.GroupVersionKindFor(of)
	if err != nil {
		return
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(strings.TrimSuffix(kind.Kind, "List") + "List"))
	key := fmt.Sprintln(list.GroupVersionKind(), options.Namespace, options.LabelSelector, options.FieldSelector)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.known[key] {
		r.known[key] = true
		r.unwatched = append(r.unwatched, func(ctx context.Context) (watch.Interface, error) {
			return c.Watch(ctx, list, &client.ListOptions{Namespace: options.Namespace, LabelSelector: options.LabelSelector,
				FieldSelector: options.FieldSelector, Raw: &metav1.ListOptions{ResourceVersion: version}})
		})
	}
}

func (r *reads) awaitChange(ctx context.Context) {
	r.mu.Lock()
	unwatched, readNothing := r.unwatched, len(r.known) == 0
	r.unwatched = nil
	r.mu.Unlock()
	if readNothing {
		return
	}
	for _, open := range unwatched {
		r.watches.Go(func() { r.follow(ctx, open) })
	}
	select {
	case <-ctx.Done():
	case <-r.changed:
	case <-r.lost:
	case <-time.After(longestWatch):
	}
}

func (r *reads) follow(ctx context.Context, open func(context.Context) (watch.Interface, error)) {
	defer r.lose.Do(func() { close(r.lost) })
	w, err := open(ctx)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, w.Stop)()
	for range w.ResultChan() {
		select {
		case r.changed <- struct{}{}:
		default:
		}
	}
}

package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/await"
)

var errWatchEnded = errors.New("the server has ended the watch")

// Follow implements observe.API.
func (s *Server) Follow(
	ctx context.Context, of observe.Selection, limit time.Duration, check func([]unstructured.Unstructured) error,
) (unmet, failure error) {
	resource, err := s.resource(ctx, of.Kind, of.Namespace, anyVersion)
	if err != nil {
		return nil, err
	}
	limited, cancel := await.Limit(ctx, limit)
	defer cancel()
	unmet = await.Until(limited, func(context.Context) error {
		// The server's cache begins with the objects that it has.
		events, err := resource.Watch(ctx, metav1.ListOptions{LabelSelector: of.Selector, ResourceVersion: "0"})
		if failure = err; err != nil {
			return nil
		}
		defer events.Stop()
		return follow(limited, events, check)
	})
	return unmet, failure
}

func follow(ctx context.Context, events watch.Interface, check func([]unstructured.Unstructured) error) error {
	current, ticker := map[string]unstructured.Unstructured{}, time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case event := <-events.ResultChan():
			u, isObject := event.Object.(*unstructured.Unstructured)
			if !isObject || event.Type == watch.Error {
				return errWatchEnded
			}
			if current[u.GetName()] = *u; event.Type == watch.Deleted {
				delete(current, u.GetName())
			}
		}
		var objects []unstructured.Unstructured
		for _, name := range slices.Sorted(maps.Keys(current)) {
			objects = append(objects, current[name])
		}
		switch err := check(objects); {
		case err == nil || await.IsFinal(err):
			return err
		case ctx.Err() != nil:
			return await.Final(fmt.Errorf("%w: %w", context.Cause(ctx), err))
		}
	}
}

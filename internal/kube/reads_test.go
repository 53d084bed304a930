package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// oneWatch answers every read at version 7, and every watch with the same one.
type oneWatch struct {
	client.WithWatch
	events  *watch.RaceFreeFakeWatcher
	refusal error
	watched []string
}

func (*oneWatch) GroupVersionKindFor(object runtime.Object) (schema.GroupVersionKind, error) {
	return apiutil.GVKForObject(object, BuiltInTypes)
}

func (*oneWatch) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.SetResourceVersion("7")
	return nil
}

func (*oneWatch) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.SetResourceVersion("7")
	return nil
}

func (c *oneWatch) Watch(_ context.Context, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	given := new(client.ListOptions).ApplyOptions(options)
	raw := given.AsListOptions()
	c.watched = append(c.watched, fmt.Sprintf("%s in %s with %s from %s",
		list.GetObjectKind().GroupVersionKind().Kind, given.Namespace, raw.LabelSelector+raw.FieldSelector, raw.ResourceVersion))
	return c.events, c.refusal
}

func TestUntilWatched(t *testing.T) {
	get := func(ctx context.Context, c client.Client) error {
		return c.Get(ctx, client.ObjectKey{Namespace: "shop", Name: "web"}, &corev1.Pod{})
	}
	list := func(ctx context.Context, c client.Client) error {
		return c.List(ctx, &corev1.PodList{}, client.InNamespace("shop"), client.MatchingLabels{"app": "web"})
	}
	nothing := func(context.Context, client.Client) error { return nil }
	send := func(w *watch.RaceFreeFakeWatcher) { w.Modify(&corev1.Pod{}) }
	quiet := func(*watch.RaceFreeFakeWatcher) {}
	const holdsAt, polled = 700 * time.Millisecond, 15
	one, many := []string{"PodList in shop with metadata.name=web from 7"}, []string{"PodList in shop with app=web from 7"}
	for name, c := range map[string]struct {
		read    func(context.Context, client.Client) error
		refusal error
		// then happens to the watch when the condition begins to hold.
		then    func(*watch.RaceFreeFakeWatcher)
		watched []string
		checks  int
		within  time.Duration
	}{
		"an object that changes":        {get, nil, send, one, 2, holdsAt},
		"a list that changes":           {list, nil, send, many, 2, holdsAt},
		"a watch that ends":             {get, nil, (*watch.RaceFreeFakeWatcher).Stop, one, 2, holdsAt},
		"a change that was not read":    {get, nil, quiet, one, 2, 1100 * time.Millisecond},
		"a watch that is refused":       {get, errors.New("forbidden"), quiet, one, polled, 900 * time.Millisecond},
		"a check that reads no objects": {nothing, nil, quiet, nil, polled, 900 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, began, checks := &oneWatch{events: watch.NewRaceFreeFake(), refusal: c.refusal}, time.Now(), 0
			time.AfterFunc(holdsAt, func() { c.then(server.events) })
			err := UntilWatched(t.Context(), func(ctx context.Context) error {
				checks++
				if err := c.read(ctx, Watchable(server)); err != nil || time.Since(began) >= holdsAt {
					return err
				}
				return errors.New("not yet")
			})
			if took := time.Since(began); err != nil || took > c.within || checks != c.checks || !slices.Equal(server.watched, c.watched) {
				t.Errorf("%s: got %v after %s and %d checks, watching %q", name, err, took, checks, server.watched)
			}
		})
	}
}

// Package observetest has a view without a cluster, for the tests of checks.
package observetest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/await"
)

// API is a server that stores what it is sent.
type API struct {
	Version skew.Version
	// Admit may change or refuse each request. The verbs are get, list, create, apply and annotate.
	Admit func(verb string, u *unstructured.Unstructured) error
	// Control may change what is created for real, and returns its children.
	Control func(created *unstructured.Unstructured) []*unstructured.Unstructured
	Stored  []*unstructured.Unstructured
	// Created is all that was ever created for real.
	Created []*unstructured.Unstructured

	mu sync.Mutex
}

func (a *API) admit(verb string, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if u = u.DeepCopy(); a.Admit == nil {
		return u, nil
	}
	return u, a.Admit(verb, u)
}

func named(kind schema.GroupVersionKind, name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	u.SetName(name)
	return u
}

// Release implements observe.API.
func (a *API) Release() skew.Version { return a.Version }

// Events implements observe.API.
func (a *API) Events(context.Context, string, string) string { return "" }

// PodLog implements observe.API.
func (a *API) PodLog(context.Context, *corev1.Pod, int64) string { return "" }

// Get implements observe.API.
func (a *API) Get(_ context.Context, ref history.Ref, _ string) (*unstructured.Unstructured, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if n := slices.IndexFunc(a.Stored, func(u *unstructured.Unstructured) bool { return history.RefOf(u) == ref }); n >= 0 {
		return a.admit("get", a.Stored[n])
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: ref.Kind}, ref.Name)
}

// GetAs implements observe.API.
func (a *API) GetAs(_ context.Context, o *observe.Object, apiVersion string) error {
	_, err := a.admit("get", named(schema.FromAPIVersionAndKind(apiVersion, o.Kind), o.Name))
	return err
}

// List implements observe.API.
func (a *API) List(_ context.Context, kind schema.GroupVersionKind, _, selector string) (found []unstructured.Unstructured, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, err := a.admit("list", named(kind, "")); err != nil {
		return nil, err
	}
	wanted, err := labels.Parse(selector)
	for _, u := range a.Stored {
		if u.GetKind() == kind.Kind && wanted.Matches(labels.Set(u.GetLabels())) {
			found = append(found, *u.DeepCopy())
		}
	}
	return found, err
}

// ListLabelled implements observe.API.
func (a *API) ListLabelled(context.Context, string) ([]metav1.PartialObjectMetadata, error) {
	return nil, nil
}

// Create implements observe.API.
func (a *API) Create(_ context.Context, u *unstructured.Unstructured, _ *observe.Object, mode observe.WriteMode) (*unstructured.Unstructured, error) {
	u, err := a.admit("create", u)
	if err != nil || mode != observe.ForReal {
		return u, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	u.SetUID(types.UID(fmt.Sprint(len(a.Created))))
	if a.Created, a.Stored = append(a.Created, u), append(a.Stored, u); a.Control != nil {
		a.Stored = append(a.Stored, a.Control(u)...)
	}
	return u, nil
}

// Apply implements observe.API.
func (a *API) Apply(_ context.Context, o *observe.Object, _, _ *unstructured.Unstructured, _ observe.WriteMode) (*unstructured.Unstructured, error) {
	return a.admit("apply", o.Manifest)
}

// Annotate implements observe.API.
func (a *API) Annotate(_ context.Context, o *observe.Object, _ string, _ observe.WriteMode) (*unstructured.Unstructured, error) {
	return a.admit("annotate", named(o.GVK(), o.Name))
}

// Remove implements observe.API.
func (a *API) Remove(_ context.Context, created *unstructured.Unstructured) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Stored = slices.DeleteFunc(a.Stored, func(u *unstructured.Unstructured) bool { return u == created })
	return nil
}

// Follow implements observe.API by listing.
func (a *API) Follow(
	ctx context.Context, of observe.Selection, limit time.Duration, check func([]unstructured.Unstructured) error,
) (unmet, failure error) {
	unmet = await.Within(ctx, limit, func(ctx context.Context) error {
		var objects []unstructured.Unstructured
		if objects, failure = a.List(ctx, of.Kind, of.Namespace, of.Selector); failure != nil {
			return nil
		}
		return check(objects)
	})
	return unmet, failure
}

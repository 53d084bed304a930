package sources

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input/bundle"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// supports asks for the requirements that OLM checks before an install, and again while the operator runs.
func supports(ctx context.Context, view *observe.View, b *bundle.Bundle) observe.Answer {
	isServed := func(kind schema.GroupVersionKind) error {
		none := &observe.Object{Ref: history.Ref{Kind: kind.Kind, Namespace: "default", Name: "none"}}
		if err := view.API.GetAs(ctx, none, kind.GroupVersion().String()); refusal.Is(err, refusal.NotServed, refusal.Unanswered) {
			return err
		}
		return nil
	}
	answers := []observe.Answer{ofBundle(b.Supports(view.API.Release()))}
	for _, kind := range b.CSV.Spec.NativeAPIs {
		answers = append(answers, observe.Of(isServed(schema.GroupVersionKind(kind)), b.CSV.Name+" needs an API in its nativeAPIs"))
	}
	for _, crd := range b.CSV.Spec.CustomResourceDefinitions.Required {
		_, group, _ := strings.Cut(crd.Name, ".")
		if isServed(schema.GroupVersionKind{Group: group, Version: crd.Version, Kind: crd.Kind}) != nil {
			view.Warn(fmt.Sprintf("%s requires %s %s, which OLM would take from a catalog, and this walk does not install", b.CSV.Name, crd.Name, crd.Version))
		}
	}
	return observe.Worst(answers...)
}

func ofBundle(err error) observe.Answer {
	switch {
	case err == nil:
		return observe.Accept
	case errors.Is(err, bundle.ErrNoEdge):
		return observe.Exclude(err.Error())
	}
	return observe.Because(observe.Refused, refusal.NewCause(refusal.Other, err.Error()), "%v", err)
}

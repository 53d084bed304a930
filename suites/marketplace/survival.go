package marketplace

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	configv1 "github.com/openshift/api/config/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

// lastingLabel marks the source with a default's name that lasts the whole walk.
const lastingLabel = "skewwalk.local/lasting"

type lastingSources struct {
	Sources customSources
	// Found is the hub's spec from before the walk.
	Found    configv1.OperatorHubSpec
	Restored bool
}

func survivalSpec(f *framework.Framework) {
	framework.Survives(f, "keeps custom sources through every step and its own upgrade", framework.Survival[lastingSources]{
		Setup: func(ctx context.Context, s *lastingSources) {
			h, complete := openHub(ctx, f), false
			defer func() {
				if !complete { // No later stage will get to restore it.
					configure(context.WithoutCancel(ctx), f, h.found)
				}
			}()
			s.Found, s.Sources = h.found, createCustomSources(ctx, h, map[string]string{lastingLabel: "true"})
			complete = true
		},
		Verify: func(ctx context.Context, s *lastingSources) {
			if s.Restored {
				Skip("there is nothing to verify: the OperatorHub was restored at the end of the walk")
			}
			running := f.Addon(ctx, addon)
			// A cluster that skewwalk did not start is somebody's, and gets its defaults back.
			if f.Stage.Next == nil && (running.Source == "existing" || !f.Has(framework.Restarts)) {
				DeferCleanup(func(ctx SpecContext) { s.restore(ctx, f) })
			}
			s.Sources.expectKept(ctx, f)
		},
	}, framework.Regression)
}

func (s *lastingSources) restore(ctx context.Context, f *framework.Framework) {
	for _, source := range s.Sources {
		olm.Remove(ctx, f, &v1alpha1.CatalogSource{ObjectMeta: metav1.ObjectMeta{Namespace: source.Key.Namespace, Name: source.Key.Name}})
	}
	configure(ctx, f, s.Found)
	s.Restored = true
}

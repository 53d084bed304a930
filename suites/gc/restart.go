package gc

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
)

type families struct {
	// Kept lasts the whole walk. Doomed lasts from one stage to the next.
	Kept, Doomed family
}

// A new collector rebuilds its graph from lists that arrive in any order, so it
// may meet a dependent before the owner.
func restartSpec(c collector) {
	framework.Survives(c.Framework, "honours cluster-scoped owners of namespaced dependents across controller manager restarts", framework.Survival[families]{
		Setup: func(ctx context.Context, state *families) {
			state.Kept, state.Doomed = c.newFamily(ctx), c.newFamily(ctx)
		},
		Verify: func(ctx context.Context, state *families) {
			// The controller manager's own step is a restart already.
			if c.Stage.Changed(skew.APIServer) {
				By("restarting the controller manager")
				c.Restart(ctx, skew.ControllerManager)
			}

			By("having the collector judge the dependents of owners that live")
			doomed := state.Doomed
			state.Doomed = c.newFamily(ctx)
			c.judgeAgain(ctx, state.Kept.Dependent)
			c.judgeAgain(ctx, doomed.Dependent)

			By("deleting one of the owners")
			c.delete(ctx, doomed.Owner, metav1.DeletePropagationBackground)
			c.AwaitGone(ctx, doomed.Dependent)
		},
	}, Serial, framework.Disruptive, framework.Conformance, framework.Needs(framework.Restarts))
}

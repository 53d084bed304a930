package operators

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

// installedWithConflict is an installed operator with a custom resource, and a cluster-wide
// rival that OLM has refused.
type installedWithConflict struct {
	Operator         olm.Operator
	Incumbent, Rival installation
	Resource         *resource
	Seen             observation
	RivalHistory     []transition
}

func survivalSpecs(f *framework.Framework) {
	framework.Survives(f, "keeps an installed operator, its resources and a standing conflict through every step", framework.Survival[installedWithConflict]{
		Setup:  func(ctx context.Context, s *installedWithConflict) { s.setUp(ctx, f, olm.Operator{API: heirlooms}) },
		Verify: func(ctx context.Context, s *installedWithConflict) { s.verify(ctx, f) },
	}, framework.Conformance)

	framework.Survives(f, "keeps an installed operator, its resources and a standing conflict when it is killed", framework.Survival[installedWithConflict]{
		Setup: func(ctx context.Context, s *installedWithConflict) {
			s.setUp(ctx, f, olm.Operator{API: relics, Idle: true})
		},
		Verify: func(ctx context.Context, s *installedWithConflict) {
			By("killing OLM")
			f.KillAddon(ctx, olm.Addon)
			s.verify(ctx, f)
		},
	}, framework.Conformance, framework.Disruptive, Serial)
}

func (s *installedWithConflict) setUp(ctx context.Context, f *framework.Framework, operator olm.Operator) {
	s.Operator = operator
	s.Incumbent = install(ctx, f, operator, f.Namespace, f.Namespace)
	s.Resource = createResource(ctx, f, operator.API, f.Namespace)
	olm.AwaitSucceeded(ctx, f, s.Incumbent.CSV)

	By("installing a cluster-wide rival for the same API")
	s.Rival = install(ctx, f, olm.Operator{API: operator.API, Idle: true}, f.NewNamespace(ctx))
	s.RivalHistory = expectRefused(ctx, f, s.Rival)
	s.Seen = observe(ctx, f, s.Incumbent)
}

// verify remembers what it sees before it judges, so that a disturbance is
// reported only at the stage that follows it.
func (s *installedWithConflict) verify(ctx context.Context, f *framework.Framework) {
	awaitOLMSync(ctx, f, s.Incumbent.CSV.Namespace)
	awaitOLMSync(ctx, f, s.Rival.CSV.Namespace)
	before, rivalBefore := s.Seen, s.RivalHistory
	s.Seen, s.RivalHistory = observe(ctx, f, s.Incumbent), expectRefused(ctx, f, s.Rival)

	Expect(s.Seen.unexplained(ctx, f, before)).To(Succeed(), "the operator %s was disturbed", s.Incumbent.CSV)
	Expect(s.Incumbent.claims(ctx, f)).To(Equal(claimFor(s.Operator.API)), "the APIs of the incumbent's OperatorGroup")
	Expect(since(rivalBefore, s.RivalHistory)).To(BeEmpty(), "the refused operator %s changed its state", s.Rival.CSV)
	s.Resource.expectKept(ctx, f)
	if !s.Operator.Idle {
		s.Resource.expectReconciled(ctx, f, s.Operator)
	}
}

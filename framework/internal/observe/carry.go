package observe

import (
	"context"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Asks reports whether this stage asks the questions that depend on the API server and on some other components.
// It asks everything before a step that touches the API server, so that nothing earlier is blamed on that step.
func (v *View) Asks(dependsOn ...skew.Component) bool {
	isLast := v.Next == nil || v.Next.Entry != "" || len(v.Next.Changes) > 0 && v.Next.Touches(skew.APIServer)
	return v.Exhaustive || isLast || v.Step.Touches(skew.APIServer) || v.Step.Touches(dependsOn...)
}

// Carry returns the last stage's pass in place of a new answer, unless this stage asks the question.
func (v *View) Carry(q Question, dependsOn ...skew.Component) (_ Observation, carried bool) {
	if v.Asks(dependsOn...) {
		return Observation{}, false
	}
	from, _ := v.Baseline.PassedAt(q.Suite, q.Name)
	return Observation{Question: q, Answer: Accept, CarriedFrom: from}, from != ""
}

// AskOrCarry is Ask for a question that Carry does not answer.
func (v *View) AskOrCarry(q Question, dependsOn []skew.Component, answer func() Answer) Observation {
	if o, carried := v.Carry(q, dependsOn...); carried {
		return o
	}
	return Ask(q, answer)
}

// RequestsDependOn returns what a request needs beside the API server: the nodes, where a pod may have to admit or convert it.
func (v *View) RequestsDependOn(ctx context.Context) []skew.Component {
	nodes := []skew.Component{skew.Kubelet, skew.Proxy}
	if v.Asks() || !v.Step.Touches(nodes...) {
		return nil
	}
	mayBeServedByPod := v.RealNodes && slices.ContainsFunc(v.Objects, func(r *Reading) bool { return r.Custom() })
	if mayBeServedByPod || MayHave(ctx, v.API, "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration") {
		return nodes
	}
	return nil
}

// MayHave reports whether the cluster has, or may have, an object of one of admission's kinds.
func MayHave(ctx context.Context, api API, kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool {
		found, err := api.List(ctx, admissionregistrationv1.SchemeGroupVersion.WithKind(kind), "", "")
		return len(found) > 0 || err != nil && !refusal.Is(err, refusal.NotServed)
	})
}

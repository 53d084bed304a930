package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

const canaryLimit = 2 * time.Minute

func (s *supervisor) takeStep(ctx context.Context, step skew.Step) error {
	ctx, cancel := await.Limit(ctx, s.config.StepTimeout)
	defer cancel()
	s.update(func(status *control.Status) { status.ForcedDown = nil })
	switch {
	case step.Kind == skew.StepAddons && step.Rollback:
		return s.addons.moveTo(ctx, addon.OldRelease)
	case step.Kind == skew.StepAddons:
		return s.addons.moveTo(ctx, addon.NewRelease)
	case step.Kind == skew.StepReplaceNode:
		return s.replaceNodes(ctx, step)
	case step.Drain:
		return s.whileDrained(ctx, step.Node, func() error { return s.apply(ctx, step) })
	}
	return s.apply(ctx, step)
}

func (s *supervisor) apply(ctx context.Context, step skew.Step) error {
	if len(step.Changes) == 0 {
		return nil
	}
	s.update(func(status *control.Status) { status.Emulating = emulatingAfter(step, status.Emulating) })
	restarts := slices.ContainsFunc(step.Changes, skew.Change.RestartsContainers)
	if restarts {
		defer s.log.Begin(history.Effect{Kind: history.RestartsContainers, By: history.ByStep, Node: step.Node})()
		defer s.addons.stoppingOn(ctx, history.ByStep, step.Node)()
	}
	err := s.change(ctx, history.ByStep, step.Stops(), func() error { return s.cluster.Apply(ctx, step) })
	for _, c := range step.Changes {
		if err == nil && c.Component == skew.APIServer {
			err = s.setRole(ctx, c.Node, c.To)
		}
	}
	if err != nil || !restarts || step.Drain {
		return err
	}
	return s.addons.awaitAll(ctx)
}

func emulatingAfter(step skew.Step, emulating skew.State) skew.State {
	emulating = slices.Clone(emulating)
	for _, c := range step.Changes {
		emulating = slices.DeleteFunc(emulating, func(i skew.Instance) bool { return i.Component == c.Component && i.Node == c.Node })
		if !step.Emulates.IsZero() {
			emulating = append(emulating, skew.Instance{Component: c.Component, Node: c.Node, Version: step.Emulates})
		}
	}
	return emulating
}

func (s *supervisor) restartComponent(ctx context.Context, i skew.Instance) error {
	return s.change(ctx, history.ByRequest, []skew.Instance{i}, func() error { return s.cluster.Restart(ctx, i.Component, i.Node) })
}

// change runs an action that stops instances, and then waits until what it disturbed is seen at work.
func (s *supervisor) change(ctx context.Context, by string, stopped skew.State, action func() error) error {
	defer s.stopping(by, stopped...)()
	if err := action(); err != nil {
		return err
	}
	disturbed := slices.DeleteFunc([]skew.Component{skew.ControllerManager, skew.Scheduler}, func(c skew.Component) bool {
		return len(stopped.Of(c, skew.APIServer)) == 0
	})
	return s.awaitAtWork(ctx, disturbed...)
}

// awaitAtWork gives the controller manager or the scheduler, or both, a canary.
// Being healthy does not show that they lead, or that
// their caches follow the API server.
func (s *supervisor) awaitAtWork(ctx context.Context, components ...skew.Component) error {
	group, groupCtx := errgroup.WithContext(ctx)
	for _, component := range components {
		canary, handled := canaryFor(component)
		group.Go(func() error {
			if err := s.awaitCanary(groupCtx, canary, handled); err != nil {
				return fmt.Errorf("%s is not at work: %w\n%s", component, err, s.logEnd(ctx, component))
			}
			return nil
		})
	}
	return group.Wait()
}

func canaryFor(component skew.Component) (canary client.Object, handled func() bool) {
	labels := map[string]string{"app": "canary"}
	meta := metav1.ObjectMeta{Namespace: control.SystemNamespace, GenerateName: "canary-"}
	spec := kube.AgentPod(kube.NeverPulled)
	spec.NodeSelector = map[string]string{kube.NoNodeLabel: "true"}
	if component == skew.ControllerManager {
		set := &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{
			Replicas: ptr.To[int32](0), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		}}
		return set, func() bool { return set.Status.ObservedGeneration > 0 }
	}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: spec}
	return pod, func() bool { return len(pod.Status.Conditions) > 0 }
}

func (s *supervisor) awaitCanary(ctx context.Context, canary client.Object, handled func() bool) error {
	if err := s.client.Create(ctx, canary); refusal.ByOwnRules(err) {
		warning := fmt.Sprintf("the cluster's admission rules refuse a canary %T, so steps wait only for health checks", canary)
		s.update(func(status *control.Status) { status.Warnings = append(slices.Clip(status.Warnings), warning) })
		return nil
	} else if err != nil {
		return fmt.Errorf("creating a canary: %w", err)
	}
	err := await.Within(ctx, canaryLimit, func(ctx context.Context) error {
		if err := s.client.Get(ctx, client.ObjectKeyFromObject(canary), canary); err != nil || handled() {
			return err
		}
		return errors.New("it has not handled a canary")
	})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(s.client.Delete(ctx, canary))
}

func (s *supervisor) logEnd(ctx context.Context, component skew.Component) string {
	if err := s.cluster.CollectLogs(ctx); err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	name := fmt.Sprintf("%s-%s.log", component, s.config.Cluster.Topology.ControlPlaneNames()[0])
	end := textutil.LogEnd(textutil.FileEnd(s.config.Cluster.LogDir+"/"+name, 0))
	return fmt.Sprintf("The end of %s:\n%s", name, textutil.Indent(end, "  "))
}

func (s *supervisor) namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: s.meta("", name)}
}

func (s *supervisor) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{kube.RunLabel: s.config.Label}}
}

package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// secondChance is the wait for an object that was not ready at the last look.
const secondChance = 2 * time.Second

// reading is an object as the server returned it.
type reading struct {
	// live is nil if err says why it could not be read.
	live *unstructured.Unstructured
	err  error
	// unready is kstatus's reason, or nil.
	unready error
}

// awaitReady reads the objects until each is ready or its time is up.
func (s *Session) awaitReady(ctx context.Context, objects []*object) []reading {
	readings := make([]reading, len(objects))
	done := make([]bool, len(objects))
	started := time.Now()
	_ = await.Until(ctx, func(ctx context.Context) error { // Each reading holds its own outcome.
		overdue := time.Since(started)
		each(ctx, objects, func(n int, o *object) {
			if done[n] = done[n] || !o.installed(); done[n] {
				return
			}
			var hopeless bool
			readings[n], hopeless = s.read(ctx, o)
			done[n] = readings[n].unready == nil || hopeless || s.whyNeverReady(o) != "" ||
				overdue > s.ReadyTimeout || (o.Unready && overdue > secondChance)
		})
		if slices.Contains(done, false) {
			return errors.New("not all are ready")
		}
		return nil
	})
	for n, o := range objects {
		o.Unready = readings[n].unready != nil
	}
	return readings
}

func (s *Session) read(ctx context.Context, o *object) (r reading, hopeless bool) {
	if r.live, r.err = s.server.get(ctx, o); r.err != nil {
		// An aggregated API is unavailable while its pod moves.
		return reading{err: r.err, unready: r.err}, !apierrors.IsServiceUnavailable(r.err)
	}
	r.live.SetManagedFields(nil)
	verdict, err := status.Compute(r.live)
	switch {
	case err != nil:
		r.unready = err
	case verdict.Status != status.CurrentStatus:
		r.unready = fmt.Errorf("%s: %s", verdict.Status, verdict.Message)
	default:
		r.unready = unreadyBeyondKstatus(o, r.live)
	}
	return r, o.is("batch", "Job") && err == nil && verdict.Status == status.FailedStatus
}

// unreadyBeyondKstatus covers what kstatus calls current although it does not work.
func unreadyBeyondKstatus(o *object, live *unstructured.Unstructured) error {
	if o.is("", "Pod") && text(live.Object, "status", "phase") == string(corev1.PodFailed) {
		return errors.New("the pod has failed")
	}
	if o.is("apiregistration.k8s.io", "APIService") {
		for _, condition := range items(live.Object, "status", "conditions") {
			if condition["type"] == "Available" && condition["status"] != "True" {
				return fmt.Errorf("not available: %s", text(condition, "message"))
			}
		}
	}
	if o.Group == "apps" && o.templatePath() != nil && !has(live.Object, "status", "observedGeneration") {
		return errors.New("no controller has observed it")
	}
	if o.is("apps", "StatefulSet") { // Under OnDelete kstatus looks at nothing.
		want, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
		if ready, _, _ := unstructured.NestedInt64(live.Object, "status", "readyReplicas"); ready < want {
			return fmt.Errorf("%d of %d pods are ready", ready, want)
		}
	}
	return nil
}

// awaitControllers gives each workload controller its turn without touching the
// user's objects. A controller works through one queue, so when it has handled
// a canary it has at least begun on all that came before.
func (s *Session) awaitControllers(ctx context.Context, objects []*object) error {
	var kinds []schema.GroupVersionKind
	namespace := ""
	for _, o := range objects {
		if o.Group == "apps" && o.templatePath() != nil && o.installed() && !o.Watched && !slices.Contains(kinds, o.gvk()) {
			kinds = append(kinds, o.gvk())
		}
	}
	if len(kinds) > 0 {
		var err error
		if namespace, err = s.canaryNamespace(ctx); err != nil {
			return err
		}
	}
	for _, kind := range kinds {
		if err := s.awaitCanary(ctx, kind.Kind, namespace); err != nil {
			return fmt.Errorf("%w (%s): %w", ErrControllerStuck, kind.Kind, err)
		}
	}
	return nil
}

func (s *Session) canaryNamespace(ctx context.Context) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "skewwalk-canaries-" + s.status.RunID, Labels: map[string]string{kube.RunLabel: s.status.RunID},
	}}
	return namespace.Name, s.server.Ensure(ctx, namespace)
}

func (s *Session) awaitCanary(ctx context.Context, kind, namespace string) error {
	meta := metav1.ObjectMeta{Namespace: namespace, GenerateName: "canary-"}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"canary": kind}}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels}, Spec: kube.AgentPod("skewwalk.local/never-pulled")}
	template.Spec.NodeSelector = map[string]string{"skewwalk.local/no-such-node": "true"}
	none := new(int32(0))
	var canary client.Object
	var observed *int64
	switch kind {
	case "Deployment":
		d := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: none, Selector: selector, Template: template}}
		canary, observed = d, &d.Status.ObservedGeneration
	case "StatefulSet":
		d := &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: none, Selector: selector, Template: template, ServiceName: "none"}}
		canary, observed = d, &d.Status.ObservedGeneration
	case "DaemonSet":
		d := &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}}
		canary, observed = d, &d.Status.ObservedGeneration
	default:
		d := &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: none, Selector: selector, Template: template}}
		canary, observed = d, &d.Status.ObservedGeneration
	}
	if _, err := s.server.write(ctx, func() (*unstructured.Unstructured, error) { return nil, s.server.Create(ctx, canary) }); err != nil {
		return fmt.Errorf("%w: %w", errNoCanary, err)
	}
	err := await.Within(ctx, 2*s.ReadyTimeout, func(ctx context.Context) error {
		if err := s.server.Get(ctx, client.ObjectKeyFromObject(canary), canary); err != nil || *observed > 0 {
			return err
		}
		return errors.New("it has not handled a canary")
	})
	return errors.Join(err, s.server.Delete(ctx, canary, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// ErrControllerStuck means that a controller does not get to the user's objects.
var ErrControllerStuck = errors.New("a controller has not had its turn")

// errNoCanary means that the cluster's own admission rules refuse the canary.
var errNoCanary = errors.New("a canary was refused")

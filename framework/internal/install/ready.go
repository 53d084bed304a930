package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
)

const olmGroup = "operators.coreos.com"

// secondChance is the wait for an object that was not ready at the last observation.
const secondChance = 2 * time.Second

// settle lets the controllers act and the objects come to rest, reads them, and
// brings the history up to date.
func (in *Installation) settle(ctx context.Context, objects []*Object) ([]*observe.Reading, error) {
	if len(objects) == 0 {
		return nil, in.Recorder.Sync(ctx)
	}
	if err := in.awaitControllers(ctx, objects); errors.Is(err, errNoCanary) {
		in.Warn(fmt.Sprintf("a disturbance may show one stage late, because %v", err))
	} else if err != nil {
		return nil, err
	}
	readings := in.awaitReady(ctx, objects)
	if err := in.Recorder.Sync(ctx); err != nil {
		return nil, err
	}
	refs := make([]history.Ref, len(objects))
	for n, o := range objects {
		refs[n] = o.Ref
	}
	in.Recorder.Log.Record(history.Event{Settled: refs})
	return readings, nil
}

// awaitReady reads the objects until each is ready or its time is up.
func (in *Installation) awaitReady(ctx context.Context, objects []*Object) []*observe.Reading {
	readings := make([]*observe.Reading, len(objects))
	var open []int
	for n, o := range objects {
		if readings[n] = (&observe.Reading{Object: &o.Object, NeverReady: in.whyNeverReady(o)}); o.Installed() {
			open = append(open, n)
		}
	}
	done := make([]bool, len(objects))
	started := time.Now()
	_ = await.Until(ctx, func(ctx context.Context) error { // Each reading holds its own outcome.
		overdue := time.Since(started)
		due := make([]*Object, len(open))
		for k, n := range open {
			due[k] = objects[n]
		}
		in.Server.GetEach(ctx, plain(due), in.Status.Managed, func(k int, live *unstructured.Unstructured, err error) {
			n, o := open[k], due[k]
			r := readings[n]
			r.Live, r.Err, r.Unready = live, err, err
			hopeless := err != nil && !apierrors.IsServiceUnavailable(err) // An aggregated API is unavailable while its pod moves.
			if err == nil {
				hopeless, r.Unready = in.whyUnready(ctx, o, live)
			}
			done[n] = r.Unready == nil || hopeless || r.NeverReady != "" ||
				overdue > in.ReadyTimeout+in.rolloutPauses(live) || (o.Unready && overdue > secondChance)
			if done[n] && live != nil {
				// A new server may read the same stored version differently, which no watch shows.
				in.Recorder.Observe(o.Ref, live, history.Writer{})
				live.SetManagedFields(nil)
			}
		})
		if open = slices.DeleteFunc(open, func(n int) bool { return done[n] }); len(open) > 0 {
			return errors.New("not all are ready")
		}
		return nil
	})
	for n, o := range objects {
		o.Unready = readings[n].Unready != nil
	}
	return readings
}

func (in *Installation) whyUnready(ctx context.Context, o *Object, live *unstructured.Unstructured) (hopeless bool, _ error) {
	switch verdict, err := status.Compute(live); {
	case err != nil:
		return false, err
	case verdict.Status != status.FailedStatus && waitsByDesign(o, live):
		return false, unreadyAtRest(o, live)
	case in.waitsForConsumer(ctx, o, live), onlyWaitsOutMinReady(live):
		return false, nil
	case verdict.Status != status.CurrentStatus:
		return o.Is("batch", "Job") && verdict.Status == status.FailedStatus, fmt.Errorf("%s: %s", verdict.Status, verdict.Message)
	}
	return false, unreadyBeyondKstatus(o, live)
}

// onlyWaitsOutMinReady reports whether all of a workload's pods are current and ready, so that only the clock keeps them from being available.
func onlyWaitsOutMinReady(live *unstructured.Unstructured) bool {
	wanted, counts := kube.Number(live.Object, "spec", "replicas"), []string{"replicas", "updatedReplicas", "readyReplicas"}
	if live.GetKind() == "DaemonSet" {
		wanted, counts = kube.Number(live.Object, "status", "desiredNumberScheduled"), []string{"updatedNumberScheduled", "numberReady"}
	}
	return kube.Number(live.Object, "spec", "minReadySeconds") > 0 && wanted > 0 && kube.Number(live.Object, "status", "observedGeneration") >= live.GetGeneration() &&
		!slices.ContainsFunc(counts, func(count string) bool { return kube.Number(live.Object, "status", count) != wanted })
}

// rolloutPauses is what minReadySeconds adds to the rollout that an entry's upgrade may have started.
func (in *Installation) rolloutPauses(live *unstructured.Unstructured) time.Duration {
	if live == nil || in.Status.Step.Entry == "" {
		return 0
	}
	pods := max(kube.Number(live.Object, "spec", "replicas"), kube.Number(live.Object, "status", "desiredNumberScheduled"))
	return time.Duration(pods*kube.Number(live.Object, "spec", "minReadySeconds")) * time.Second
}

// unreadyBeyondKstatus covers what kstatus calls current although it does not work.
func unreadyBeyondKstatus(o *Object, live *unstructured.Unstructured) error {
	if o.Is("", "Pod") && kube.Text(live.Object, "status", "phase") == string(corev1.PodFailed) {
		return errors.New("the pod has failed")
	}
	if o.Is("apiregistration.k8s.io", "APIService") {
		for _, condition := range kube.Items(live.Object, "status", "conditions") {
			if condition["type"] == "Available" && condition["status"] != "True" {
				return fmt.Errorf("not available: %s", kube.Text(condition, "message"))
			}
		}
	}
	if phase := kube.Text(live.Object, "status", "phase"); o.Is(olmGroup, "ClusterServiceVersion") && phase != "Succeeded" {
		return fmt.Errorf("its phase is %q: %s: %s", phase, kube.Text(live.Object, "status", "reason"), kube.Text(live.Object, "status", "message"))
	}
	if o.Group == "apps" && o.TemplatePath() != nil && !kube.Has(live.Object, "status", "observedGeneration") {
		return errors.New("no controller has observed it")
	}
	if o.Is("apps", "StatefulSet") { // Under OnDelete kstatus looks at nothing.
		want := kube.Number(live.Object, "spec", "replicas")
		if ready := kube.Number(live.Object, "status", "readyReplicas"); ready < want {
			return fmt.Errorf("%d of %d pods are ready", ready, want)
		}
	}
	return nil
}

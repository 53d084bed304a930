package operators

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

// transition is an entry of the history in a ClusterServiceVersion's status,
// which shows a flip even if it was over before anybody looked.
type transition struct {
	Phase  v1alpha1.ClusterServiceVersionPhase
	Reason v1alpha1.ConditionReason
	At     string
}

func historyOf(csv *v1alpha1.ClusterServiceVersion) []transition {
	var history []transition
	for _, condition := range csv.Status.Conditions {
		entry := transition{Phase: condition.Phase, Reason: condition.Reason}
		if condition.LastUpdateTime != nil {
			entry.At = condition.LastUpdateTime.UTC().Format(time.RFC3339)
		}
		history = append(history, entry)
	}
	return history
}

// since returns what a history has gained. OLM drops the oldest entries of a long one.
func since(before, now []transition) []transition {
	for kept := min(len(before), len(now)); kept > 0; kept-- {
		if slices.Equal(before[len(before)-kept:], now[:kept]) {
			return now[kept:]
		}
	}
	return now
}

// followsAvailability reports whether OLM makes this transition merely because
// an operator's pod went away and came back, as in a drain.
func followsAvailability(t transition) bool {
	return slices.Contains([]v1alpha1.ConditionReason{
		v1alpha1.CSVReasonComponentUnhealthy, v1alpha1.CSVReasonNeedsReinstall, v1alpha1.CSVReasonRequirementsMet,
		v1alpha1.CSVReasonWaiting, v1alpha1.CSVReasonInstallSuccessful,
	}, t.Reason)
}

// observation is a Succeeded operator at one moment.
type observation struct {
	CSV, Deployment types.UID
	// Template is the Deployment's revision, which counts changes to its pods' template.
	Template string
	// Availability changes when the Deployment's pods come or go.
	Availability string
	Pods         []types.UID
	History      []transition
}

func observe(ctx context.Context, f *framework.Framework, installed installation) observation {
	GinkgoHelper()
	csv, deployment := olm.AwaitSucceeded(ctx, f, installed.CSV)
	seen := observation{
		CSV: csv.UID, Deployment: deployment.UID, History: historyOf(csv),
		Template: deployment.Annotations["deployment.kubernetes.io/revision"],
	}
	if *deployment.Spec.Replicas > 0 {
		seen.Availability = deployment.ResourceVersion
	}
	var pods corev1.PodList
	Expect(f.Client.List(ctx, &pods, client.InNamespace(deployment.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels))).To(Succeed())
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			seen.Pods = append(seen.Pods, pod.UID)
		}
	}
	return seen
}

// unexplained is disturbance, where only a drain or a new kubelet explains a pod's absence.
func (now observation) unexplained(ctx context.Context, f *framework.Framework, before observation) error {
	evicted := slices.ContainsFunc(before.Pods, func(pod types.UID) bool { return f.MayHaveEvicted(ctx, pod) })
	if !evicted && f.Stage.Step.Kind != skew.StepKubelet {
		now.Availability = before.Availability
	}
	return now.disturbance(before)
}

// expectUndisturbed waits until OLM has synced, and then compares the operator with an earlier observation.
func expectUndisturbed(ctx context.Context, f *framework.Framework, installed installation, api olm.API, before observation) {
	GinkgoHelper()
	awaitOLMSync(ctx, f, installed.CSV.Namespace)
	Expect(observe(ctx, f, installed).unexplained(ctx, f, before)).To(Succeed(), "the operator %s was disturbed", installed.CSV)
	Expect(installed.claims(ctx, f)).To(Equal(claimFor(api)), "the APIs of the OperatorGroup %s", installed.Group)
}

func (now observation) disturbance(before observation) error {
	changes := since(before.History, now.History)
	if now.Availability != before.Availability {
		changes = slices.DeleteFunc(slices.Clone(changes), followsAvailability)
	}
	switch {
	case now.CSV != before.CSV:
		return fmt.Errorf("its ClusterServiceVersion %s was replaced by %s", before.CSV, now.CSV)
	case now.Deployment != before.Deployment:
		return fmt.Errorf("its Deployment %s was replaced by %s", before.Deployment, now.Deployment)
	case now.Template != before.Template:
		return fmt.Errorf("its Deployment was rolled out again, from revision %s to %s", before.Template, now.Template)
	case len(changes) > 0:
		return fmt.Errorf("it went through %v", changes)
	}
	return nil
}

// expectRefused checks that an operator is in conflict and has got nothing, and returns its history.
func expectRefused(ctx context.Context, f *framework.Framework, refused installation) []transition {
	GinkgoHelper()
	csv := olm.AwaitRefused(ctx, f, refused.CSV, v1alpha1.CSVReasonInterOperatorGroupOwnerConflict)
	Expect(refused.claims(ctx, f)).To(BeEmpty(), "the APIs of the refused operator's OperatorGroup")
	return historyOf(csv)
}

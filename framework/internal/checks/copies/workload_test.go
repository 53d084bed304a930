package copies

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/observe/observetest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

func TestACopySharesNoVolumePortOrLabel(t *testing.T) {
	live := observetest.Decode(t, `
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 3, selector: {matchLabels: {app: db}}, volumeClaimTemplates: [{metadata: {name: data}}],
 template: {metadata: {labels: {app: db}}, spec: {volumes: [{name: shared, persistentVolumeClaim: {claimName: c}}],
  containers: [{name: main, ports: [{containerPort: 1, hostPort: 1}]}]}}}}`)
	c := copyOf(live)
	written, _ := yaml.Marshal(c.Object)
	for _, shared := range []string{"app: db\n", "hostPort", "Claim", "replicas: 3"} {
		if strings.Contains(string(written), shared) {
			t.Errorf("the copy holds %q:\n%s", shared, written)
		}
	}
	if len(kube.Items(c.Pod, "volumes")) != 2 || !kube.Has(live.Object, "spec", "volumeClaimTemplates") {
		t.Errorf("the copy lacks a volume, or the original was changed:\n%s", written)
	}
}

func copyOf(u *unstructured.Unstructured) *Workload {
	return Of(&observe.View{Managed: true}, &observe.Reading{Object: observe.ObjectOf(u)}, u)
}

func TestACopyKeepsAllThatNeedNotDiffer(t *testing.T) {
	const template = `template: {metadata: {labels: {sidecar.istio.io/inject: "false"}, annotations: {a: b}}, spec: {containers: [{name: main}]}}`
	for kind, spec := range map[string]string{
		"batch/v1, kind: Job":        "suspend: true, backoffLimit: 3, activeDeadlineSeconds: 9, completionMode: Indexed, completions: 4, parallelism: 2",
		"apps/v1, kind: Deployment":  "paused: true, replicas: 0, progressDeadlineSeconds: 30, strategy: {type: Recreate}",
		"apps/v1, kind: StatefulSet": "podManagementPolicy: Parallel, ordinals: {start: 3}, updateStrategy: {type: OnDelete}",
	} {
		original := observetest.Decode(t, fmt.Sprintf("{apiVersion: %s, metadata: {name: a}, spec: {%s, %s}}", kind, spec, template))
		kept := fields.Of(copyOf(original).Unstructured)
		for path, value := range fields.Of(original) {
			if kept[path] != value && !fields.IsSize(path) {
				t.Errorf("%s: %s is %q, want %q", kind, path, kept[path], value)
			}
		}
	}
}

func TestOneObstacleIsOneCauseHoweverTheSchedulerWordsIt(t *testing.T) {
	ids := map[string]bool{}
	for _, same := range [][]string{
		{
			"0/3 nodes are available: 1 node(s) had taint {role: }, that the pod didn't tolerate, 2 node(s) didn't match Pod's node affinity/selector.",
			"0/4 nodes are available: 1 node(s) were unschedulable, 2 node(s) didn't match node selector, 1 node(s) had untolerated taint {role: }. preemption: 0/4",
		},
		{"0/2 nodes are available: 2 node(s) had untolerated taint {gpu: true}.", "2 node(s) had untolerated taint(s)."},
		{"0/2 nodes are available: 2 node(s) had volume node affinity conflict.", "3 node(s) didn't match PersistentVolume's node affinity."},
		{"0/2 nodes are available: 2 Insufficient cpu.", "1 Insufficient cpu, 1 node(s) were unschedulable. no new claims to deallocate,"},
		{"0/2 nodes are available: 2 Insufficient memory."},
	} {
		first := UnscheduledCause(same[0])
		if last := UnscheduledCause(same[len(same)-1]); last.ID != first.ID || ids[first.ID] || first.Remedy == "" {
			t.Errorf("%+v and %+v", first, last)
		}
		ids[first.ID] = true
	}
}

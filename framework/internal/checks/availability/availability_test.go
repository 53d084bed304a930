package availability

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/snapshot"
	"github.com/skewwalk/skewwalk/framework/internal/observe/observetest"
	"github.com/skewwalk/skewwalk/internal/platform"
)

const service = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}}}`

const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, template: {metadata: {labels: {app: web}}}}}`

func pod(app, more string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {app: ` + app + `}}, spec: {containers: [{name: a` + more + `}]},
  status: {conditions: [{type: Ready, status: "True"}]}}`
}

func budgetOf(selector string, healthy int) string {
	return fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: %s}, status: {desiredHealthy: %d}}`, selector, healthy)
}

func TestAServiceNeedsABudgetThatKeepsOneOfItsPods(t *testing.T) {
	const own, fails = "{matchLabels: {app: web}}", "failed Service/web keeps a ready endpoint: Service web is left without a ready endpoint: its 2 pods have "
	web, slow := pod("web", ""), pod("web", ", readinessProbe: {initialDelaySeconds: 90}")
	for name, c := range map[string]struct {
		platform string
		objects  []string
		origin   *snapshot.Origin
		want     string
	}{
		"no budget":                    {"gke", []string{web, web}, nil, fails + "no PodDisruptionBudget"},
		"a budget":                     {"gke", []string{web, web, budgetOf(own, 1)}, nil, ""},
		"a budget that lets all go":    {"gke", []string{web, web, budgetOf(own, 0)}, nil, fails + "the PodDisruptionBudget b"},
		"another's budget":             {"gke", []string{web, web, budgetOf("{matchLabels: {app: db}}", 1)}, nil, fails + "no Pod"},
		"a budget that others satisfy": {"gke", []string{web, web, pod("db", ""), budgetOf("{}", 1)}, nil, fails + "the Pod"},
		"one pod":                      {"gke", []string{web}, nil, ""},
		"in place":                     {"kubeadm", []string{web, web}, nil, ""},
		"a pause":                      {"eks", []string{web, web}, nil, "changed outage Service/web"},
		"a pause that is too short":    {"eks", []string{slow, slow}, nil, fails + "no PodDisruptionBudget, and take 1m30s"},
		"more nodes in the source":     {"eks", []string{slow, slow}, &snapshot.Origin{PodNodes: 3}, "changed outage Service/web"},
		"one pod of two is left":       {"gke", []string{web, deployment}, nil, fails + "no PodDisruptionBudget"},
		"a budget for each pod":        {"gke", []string{web, pod("web, v: two", ""), budgetOf("{matchLabels: {v: two}}", 0)}, nil, fails + "no PodDisruptionBudget in common"},
		"a pause, and one node":        {"eks", []string{web, web}, &snapshot.Origin{PodNodes: 1}, fails + "no PodDisruptionBudget, and share a node"},
	} {
		t.Run(name, func(t *testing.T) {
			w := observetest.NewWalk(t, append(c.objects, service)...)
			w.View.Objects[len(c.objects)].Origin = c.origin
			imitated, _ := platform.Named(c.platform)
			w.Expect(t, Check{Platform: imitated}, observetest.Baseline)
			w.Expect(t, Check{Platform: imitated}, observetest.Drain) // A control plane's drain, which no outage is blamed on.
			replacement := observetest.Drain
			replacement.Replaces = []skew.Replacement{{}}
			w.Expect(t, Check{Platform: imitated}, replacement, slices.DeleteFunc([]string{c.want}, func(s string) bool { return s == "" })...)
		})
	}
}

func TestADaemonSetThatMatchesFewerNodesFails(t *testing.T) {
	const set = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, status: {desiredNumberScheduled: %d}}`
	w, check := observetest.NewWalk(t, fmt.Sprintf(set, 3)), Check{Platform: platform.Platform{Roles: true}}
	w.Expect(t, check, observetest.Baseline)
	w.Expect(t, check, observetest.APIServer)
	w.View.Objects[0].Live = observetest.Decode(t, fmt.Sprintf(set, 2))
	w.Expect(t, check, observetest.APIServer, "failed DaemonSet/a covers as many nodes")
}

func TestAServiceFailsWhenItsLastPodIsForcedOutOrNoneComesBack(t *testing.T) {
	const fails = "failed Service/web keeps a ready endpoint: "
	owned := strings.Replace(pod("web", ""), "name: a,", "name: a, ownerReferences: [{uid: set, controller: true}],", 1)
	w, check := observetest.NewWalk(t, service, deployment, budgetOf("{}", 1), owned, owned), Check{}
	w.Expect(t, check, observetest.Drain)
	w.View.ForcedDown = []types.UID{"set"}
	w.Expect(t, check, observetest.Drain, fails+"Service web is left without a ready endpoint: its last pod was forced out")
	w.Stored, w.Admit = w.Stored[:3], observetest.Refusing("create", "Pod", observetest.ErrDenied)
	w.Expect(t, check, observetest.Drain, fails+"It has no ready endpoint, and a new pod is refused")
}

func TestAFullPoolIsAChangeUnlessANewNodeComesFirst(t *testing.T) {
	gke, _ := platform.Named("gke")
	full := []string{"shop/web-1 without node-1"}
	observetest.NewWalk(t).Expect(t, Check{Platform: gke, NoRoom: full}, observetest.Drain)
	observetest.NewWalk(t).Expect(t, Check{NoRoom: full}, observetest.APIServer)
	observetest.NewWalk(t).Expect(t, Check{NoRoom: full}, observetest.Drain, "changed drain each pool has room")
}

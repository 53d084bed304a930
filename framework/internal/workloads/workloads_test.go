package workloads

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

func decode(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), u); err != nil {
		t.Fatal(err)
	}
	return u
}

func TestWhatCountsAsADisturbance(t *testing.T) {
	pod := func(uid, node, revision string, restarts int32) podSighting {
		return podSighting{Name: uid, UID: types.UID(uid), Node: node, Revision: revision, Restarts: map[string]int32{"main": restarts}}
	}
	sight := func(replicas int64, f fields, pods ...podSighting) *sighting {
		return &sighting{UID: "same", Generation: 1, Replicas: replicas, Fields: f, Pods: pods}
	}
	a, b, set := pod("a", "one", "r1", 0), pod("b", "two", "r1", 0), fields{"spec.x": "1"}
	before, evictedA := sight(2, set, a, b), excuses{evicted: []types.UID{"a"}, drained: []string{"one"}}
	for name, c := range map[string]struct {
		after   *sighting
		excuses excuses
		want    string
	}{
		"nothing":                   {sight(2, fields{"spec.x": "1", "spec.default": "new"}, a, b), excuses{}, ""},
		"a replaced pod":            {sight(2, set, pod("c", "one", "r1", 0), b), excuses{}, "its pod a was replaced"},
		"an evicted pod":            {sight(2, set, pod("c", "two", "r1", 0), b), evictedA, ""},
		"another than the evicted":  {sight(2, set, a, pod("c", "two", "r1", 0)), evictedA, "its pod b was replaced"},
		"a rollout behind a drain":  {sight(2, set, pod("c", "two", "r2", 0), b), evictedA, "its pod a was replaced"},
		"someone else's drain":      {sight(2, set, pod("c", "two", "r1", 0), b), excuses{external: true, drained: []string{"one"}}, ""},
		"a scale-down":              {sight(1, set, a), excuses{}, ""},
		"a restart":                 {sight(2, set, a, pod("b", "two", "r1", 1)), evictedA, "the container main of its pod b restarted"},
		"a restart on a drain":      {sight(2, set, pod("a", "one", "r1", 1), b), evictedA, ""},
		"a lost field":              {sight(2, fields{}, a, b), excuses{}, "- spec.x: 1"},
		"a value the server change": {sight(2, fields{"spec.x": "2"}, a, b), excuses{}, "+ spec.x: 2"},
		"a new object":              {&sighting{UID: "other"}, excuses{}, "created again"},
	} {
		got := strings.Join(compare(before, c.after, c.excuses).findings, "; ")
		if !strings.Contains(got, c.want) || (c.want == "") != (got == "") {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestFieldsAreTheUsersOwnAndHoldNoSecret(t *testing.T) {
	manifest := decode(t, "{apiVersion: v1, kind: Pod, spec: {containers: [{name: main, image: a}]}}")
	live := decode(t, "{apiVersion: v1, kind: Pod, spec: {dnsPolicy: Default, containers: [{name: sidecar, image: b}, {name: main, image: a}]}}")
	if diff := cmp.Diff(fields{"spec.containers[main].name": "main", "spec.containers[main].image": "a"}, fieldsOf(live).only(manifest)); diff != "" {
		t.Error(diff)
	}
	manifest, live = decode(t, "{apiVersion: v1, kind: Secret, stringData: {pin: '12'}}"), decode(t, "{apiVersion: v1, kind: Secret, data: {pin: MTI=}}")
	if diff := cmp.Diff(fields{"data.pin": hidden}, fieldsOf(live).only(manifest)); diff != "" {
		t.Error(diff)
	}
}

func TestTitlesGrowOnlyWhereTheyWouldCollide(t *testing.T) {
	objects := []*object{
		{identity: identity{"", "Service", "a", "web"}}, {identity: identity{"", "Role", "a", "r"}}, {identity: identity{"", "Role", "b", "r"}},
		{identity: identity{"x.io", "Gateway", "a", "g"}}, {identity: identity{"y.io", "Gateway", "a", "g"}},
	}
	entitle(objects)
	var got []string
	for _, o := range objects {
		got = append(got, o.Title)
	}
	if diff := cmp.Diff([]string{"Service/web", "Role/a/r", "Role/b/r", "Gateway.x.io/a/g", "Gateway.y.io/a/g"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestACopySharesNoVolumePortOrLabel(t *testing.T) {
	live := decode(t, `
{apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 3, selector: {matchLabels: {app: db}}, volumeClaimTemplates: [{metadata: {name: data}}],
 template: {metadata: {labels: {app: db}}, spec: {volumes: [{name: shared, persistentVolumeClaim: {claimName: c}}],
  containers: [{name: main, ports: [{containerPort: 1, hostPort: 1}]}]}}}}`)
	c := newCopy(&object{identity: identity{"apps", "StatefulSet", "default", "db"}}, live, "run")
	written, _ := yaml.Marshal(c.Object)
	for _, shared := range []string{"app: db", "hostPort", "Claim", "replicas: 3"} {
		if strings.Contains(string(written), shared) {
			t.Errorf("the copy holds %q:\n%s", shared, written)
		}
	}
	if len(items(c.pod, "volumes")) != 2 || !has(live.Object, "spec", "volumeClaimTemplates") {
		t.Errorf("the copy lacks a volume, or the original was changed:\n%s", written)
	}
}

func TestDeprecatedCallsNameTheUsersProgramsOnly(t *testing.T) {
	event := func(agent string) string {
		return `{"user":{"username":"u"},"userAgent":"` + agent + `","objectRef":{"resource":"cronjobs","apiGroup":"batch","apiVersion":"v1beta1"},` +
			`"annotations":{"k8s.io/deprecated":"true","k8s.io/removed-release":"1.25"}}` + "\n"
	}
	got, err := readDeprecatedCalls(strings.NewReader(event("mine/v1") + event("mine/v1") + event("skewwalk") + event("kube-controller-manager/v1.24") + `{"half`))
	if diff := cmp.Diff([]string{"mine (as u) calls batch/v1beta1 cronjobs, which is deprecated and is removed in 1.25"}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestFormat1StateOpensWhole(t *testing.T) {
	const stored = `{"format":1,"objects":[{"group":"apps","kind":"StatefulSet","namespace":"default","name":"db","version":"v1","title":"StatefulSet/db",` +
		`"entry":"e","created":"u","watched":true,"withheld":"w","refused":"r","last":{"uid":"u","apiVersion":"apps/v1","generation":2,"replicas":1,` +
		`"fields":{"spec.x":"1"},"pods":[{"name":"db-0","uid":"p","node":"n","revision":"r","daemon":true,"restarts":{"main":1}}]},` +
		`"unready":true,"noNewPods":true,"copyGetsReady":true}],"releases":["e"],"nodes":{"n":{"uid":"k","kubelet":"v1.33.4","boot":"b","cordoned":true}}}`
	dir, s := t.TempDir(), &Session{}
	if err := os.WriteFile(filepath.Join(dir, stateFile), []byte(stored), 0o600); err != nil {
		t.Fatal(err)
	}
	restoreErr, saveErr := s.Restore(dir), s.Save(dir)
	if again, _ := os.ReadFile(filepath.Join(dir, stateFile)); restoreErr != nil || saveErr != nil || string(again) != stored {
		t.Errorf("%v, %v; written back as\n%s", restoreErr, saveErr, again)
	}
}

package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

func pods(kind string, replicas int, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: %s, metadata: {name: a}, spec: {replicas: %d, "+
		"template: {metadata: {labels: {app: a}}, spec: {%s}}}}\n", kind, replicas, spec)
}

func deployment(replicas int, spec string) string { return pods("Deployment", replicas, spec) }

func apart(key string) string {
	return "podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + key +
		", labelSelector: {matchLabels: {app: a}}}]}"
}

func on(expressions string) string {
	return "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" + expressions + "]}]}}"
}

func summary(nodes []Node) string {
	var lines []string
	for _, node := range nodes {
		lines = append(lines, strings.Join(node.Details(), ","))
	}
	return strings.Join(lines, "|")
}

func TestFit(t *testing.T) {
	const spread = "topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]"
	twoPools := deployment(1, "nodeSelector: {pool: a}") + deployment(1, "nodeSelector: {pool: b}")
	for name, c := range map[string]struct {
		objects, want string
		most          int
		settings      []Setting
	}{
		"nothing asked":    {objects: deployment(9, "nodeSelector: {kubernetes.io/os: linux}"), want: "|"},
		"one to a node":    {objects: deployment(3, "affinity: {"+apart("kubernetes.io/hostname")+"}"), want: "||"},
		"a host port":      {objects: deployment(3, "containers: [{ports: [{hostPort: 80}]}]"), want: "||"},
		"zones":            {objects: deployment(3, spread), want: "zone=zone-1|zone=zone-2|zone=zone-3"},
		"crowded zones":    {objects: deployment(4, spread), want: "zone=zone-1|zone=zone-2|zone=zone-3|zone=zone-1|zone=zone-2|zone=zone-3"},
		"two pools":        {objects: twoPools, want: "pool=a|pool=a|pool=b|pool=b"},
		"a fixed number":   {objects: twoPools, most: 2, want: "pool=a|pool=b"},
		"the user's label": {objects: twoPools, settings: []Setting{{Key: "pool"}}, want: "|"},
		"the impossible":   {objects: deployment(1, "nodeSelector: {a: b}, affinity: {"+on("{key: a, operator: DoesNotExist}")+"}"), want: "|"},
		"a daemon's choice": {objects: pods("DaemonSet", 0, "nodeSelector: {pool: b}") + deployment(1, "nodeSelector: {pool: a}"),
			want: "pool=a|pool=a"},
		"named zones": {
			objects: deployment(2, "affinity: {"+apart("zone")+", "+on("{key: zone, operator: In, values: [p, q]}")+"}"),
			want:    "zone=p|zone=q",
		},
		"a device": {
			objects: deployment(2, "containers: [{resources: {limits: {x.io/gpu: 2, cpu: 4}}}]"), want: "6 of x.io/gpu|6 of x.io/gpu",
		},
	} {
		objects, err := manifest.Read(name, strings.NewReader(c.objects))
		if err != nil {
			t.Fatal(err)
		}
		got := summary(Fit(objects, Request{Least: 2, Most: cmp.Or(c.most, 100), Settings: c.settings}))
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSettings(t *testing.T) {
	one, err1 := ParseLabel("worker-2/example.com/pool=b")
	all, err2 := ParseLabel("example.com/pool=a")
	taint, err3 := ParseTaint("worker-1/gpu:NoSchedule")
	workers := []Node{{Name: "worker-1"}, {Name: "worker-2"}}
	got, err := Apply(workers, []string{"control-plane-1"}, []Setting{one, all, taint})
	if err := errors.Join(err, err1, err2, err3); err != nil || summary(got) != "example.com/pool=a,taint gpu:NoSchedule|example.com/pool=b|" {
		t.Errorf("got %q, %v", summary(got), err)
	}
	_, noValue := ParseLabel("pool")
	_, badKey := ParseLabel("a b=c")
	_, noEffect := ParseTaint("a=b")
	_, noNode := Apply(workers, nil, []Setting{{Node: "worker-3", Key: "a"}})
	for want, err := range map[string]error{"KEY=VALUE": noValue, "must consist": badKey, "NoSchedule": noEffect, "no node worker-3": noNode} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

package kind

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

func TestValidateSaysWhatIsWrong(t *testing.T) {
	for want, options := range map[string]Options{
		"use auto, official, build": {NodeImage: "biuld"},
		"netwerk":                   {Patches: []string{"netwerk: {podSubnet: 10.1.0.0/16}"}},
		"kind patch 2":              {Patches: []string{"{}", "a: ["}},
		"must be a mapping":         {Patches: []string{"- op: add"}},
		"only ipv4":                 {Patches: []string{"networking: {ipFamily: ipv6}"}},
		"image of its own":          {Patches: []string{"nodes: [{role: worker, image: mine}]"}},
	} {
		if err := Validate(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestClusterConfigHidesExtraControlPlanesFromKind(t *testing.T) {
	topology := skew.Topology{ControlPlanes: 2, Workers: 1}
	options := Options{Patches: []string{
		"nodes: [{role: worker, labels: {disk: fast}}, {role: control-plane}, {role: control-plane}]",
		"networking: {podSubnet: 10.1.0.0/16}",
	}}
	config, err := clusterConfig(topology, options, share("/host").mounts())
	if err != nil {
		t.Fatal(err)
	}
	first, second, worker := config.Nodes[0], config.Nodes[1], config.Nodes[2]
	if first.Role != v1alpha4.ControlPlaneRole || second.Role != v1alpha4.WorkerRole || second.ExtraPortMappings[0].ListenAddress != "127.0.0.1" {
		t.Errorf("wrong control planes: %+v", config.Nodes)
	}
	if worker.Labels["disk"] != "fast" || len(worker.ExtraMounts) != 2 || config.Networking.PodSubnet != "10.1.0.0/16" {
		t.Errorf("a patch or a mount was lost: %+v", config)
	}
	if _, err := clusterConfig(skew.Topology{ControlPlanes: 1, Workers: 1}, options, nil); err == nil {
		t.Error("a patch with other nodes than the plan's was accepted")
	}
}

func TestOnlyANewPodCountsAsAReplacement(t *testing.T) {
	old := []container{{id: "a", pod: "/old/", running: true}}
	for containers, want := range map[string]bool{
		"kube-scheduler a /old/0.log running":                                      false,
		"kube-scheduler a /old/0.log exited":                                       false,
		"kube-scheduler a /old/0.log exited\nkube-scheduler b /old/1.log running":  false,
		"kube-scheduler a /old/0.log running\nkube-scheduler b /new/0.log running": false,
		"kube-scheduler a /old/0.log exited\nkube-scheduler b /new/0.log exited":   false,
		"kube-scheduler a /old/0.log exited\nkube-scheduler b /new/0.log running":  true,
	} {
		s, err := parseListing("0\n" + containers)
		if err != nil {
			t.Fatal(err)
		}
		if err := replaced(old, s.of(skew.Scheduler)); (err == nil) != want {
			t.Errorf("%q: got %v", containers, err)
		}
	}
}

func TestRemoveLeavesOtherClustersVolumes(t *testing.T) {
	got, err := volumesOf(`[
		{"Name": "a", "Labels": {"run-control-plane": "true"}}, {"Name": "b", "Labels": {"run-worker2": "true"}},
		{"Name": "c", "Labels": {"run-2-worker": "true"}}, {"Name": "d", "Labels": {"my-run-worker": "true"}}, {"Name": "e"}]`, "run")
	if err != nil || !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestOfflineCorefileHasNoUpstream(t *testing.T) {
	corefile := ".:53 {\n    ready\n    forward . /etc/resolv.conf {\n       max_concurrent 1000\n    }\n    cache 30\n    loop\n}\n"
	if got := upstreamRules.ReplaceAllString(corefile, ""); got != ".:53 {\n    ready\n    cache 30\n}\n" {
		t.Errorf("got %q", got)
	}
}

package kubeadm

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

const generated = `apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
kubernetesVersion: v1.33.4
apiServer:
  extraArgs: {v: "4"}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: JoinConfiguration
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
`

func TestRenderSuitsTheRelease(t *testing.T) {
	config := Config{
		Generated: generated, NodeName: "control-plane-2", ControlPlaneIP: "10.0.0.2", PatchesDir: "/patches",
		EtcdImage: "example.test:5000/etcd:3.5.16", DNSImage: "example.test/dns/coredns:v1.2.3", ProxyGates: map[string]bool{"Gate": true},
	}
	common := []string{"name: control-plane-2", "advertiseAddress: 10.0.0.2", "directory: /patches", "Gate: true",
		"imageRepository: example.test:5000\n", "imageTag: 3.5.16", "imageRepository: example.test/dns\n"}
	for version, wanted := range map[string][]string{
		"1.34.3": {"kubernetesVersion: v1.34.3", "kubeadm.k8s.io/v1beta3", `v: "4"`},
		"1.36.3": {"kubernetesVersion: v1.36.3", "kubeadm.k8s.io/v1beta4", "- name: v\n", "kubeproxy.config.k8s.io/v1alpha1"},
	} {
		text, err := config.Render(skew.MustParse(version))
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range slices.Concat(common, wanted) {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q:\n%s", version, want, text)
			}
		}
	}
}

func TestPodPatchOrdersFlagsAndDropsKillingProbes(t *testing.T) {
	files, err := PodPatch{Container: "server", Defaults: []string{"--a", "--b"}, Overrides: []string{"--y", `--z="$x"`}, HostDir: "/logs", UID: "7"}.Files()
	check(t, err)
	manifest := []byte(`{"spec": {"volumes": [{"name": "certs"}], "containers": [
		{"name": "server", "command": ["server", "--own"], "livenessProbe": {}, "readinessProbe": {}}]}}`)
	strategic, err := yaml.YAMLToJSON([]byte(files["server0+strategic.yaml"]))
	check(t, err)
	manifest, err = strategicpatch.StrategicMergePatch(manifest, strategic, corev1.Pod{})
	check(t, err)
	operations, err := jsonpatch.DecodePatch([]byte(files["server1+json.json"]))
	check(t, err)
	manifest, err = operations.Apply(manifest)
	check(t, err)
	var pod corev1.Pod
	check(t, json.Unmarshal(manifest, &pod))

	server := pod.Spec.Containers[0]
	if want := []string{"server", "--a", "--b", "--own", "--y", `--z="$x"`}; !slices.Equal(server.Command, want) {
		t.Errorf("command %q, want %q", server.Command, want)
	}
	if server.LivenessProbe != nil || server.ReadinessProbe == nil || len(pod.Spec.Volumes) != 2 || pod.UID != "7" {
		t.Errorf("wrong probes, volumes or UID: %s", manifest)
	}
}

func TestKubeletDropIn(t *testing.T) {
	before := KubeletDropIn(skew.MustParse("1.34.3"), true, []string{"--eviction-hard=memory.available<5%", "--x=$A b"})
	if strings.Contains(before, "pod-infra") || !strings.HasSuffix(before, ` "--eviction-hard=memory.available<5%%" "--x=$$A b"`+"\n") {
		t.Errorf("1.34:\n%s", before)
	}
	after := KubeletDropIn(skew.MustParse("1.35.0"), true, nil)
	if !strings.Contains(after, "s/--pod-infra-container-image=") || !strings.Contains(after, "--fail-cgroupv1=false") {
		t.Errorf("1.35:\n%s", after)
	}
	if onV2 := KubeletDropIn(skew.MustParse("1.35.0"), false, nil); strings.Contains(onV2+before, "cgroupv1") {
		t.Errorf("the switch for cgroup v1 is given without need:\n%s%s", onV2, before)
	}
}

func TestCheckEtcd(t *testing.T) {
	for release, refused := range map[string]string{"1.33.4": "3.7.0", "1.34.3": "", "1.35.4": "", "1.36.0": "3.5.21", "1.37.2": "3.5.21"} {
		for _, etcd := range []string{"3.5.21", "3.6.0", "3.6.17", "3.7.0"} {
			err := CheckEtcd(skew.MustParse(release), etcd)
			if (err != nil) != (etcd == refused) {
				t.Errorf("kubeadm %s with etcd %s: %v", release, etcd, err)
			}
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

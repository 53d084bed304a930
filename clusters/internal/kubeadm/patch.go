package kubeadm

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PodPatch is what a static pod gets on top of the manifest that kubeadm
// generates. kubeadm applies it at init, join and upgrade, so every release
// gets its own flags and ours.
type PodPatch struct {
	// Container is the name of the pod's only container, such as "etcd".
	Container string
	// Defaults come before kubeadm's flags and Overrides after them. The last wins.
	Defaults, Overrides []string
	// HostDir is mounted at the same path, if set.
	HostDir string
	// UID alone decides whether the pod is a new one. A new pod starts at once,
	// where a killed container would sit in CrashLoopBackOff. Without a UID the
	// kubelet derives one, differently in each minor, so that a new kubelet would
	// replace the whole control plane some time after its own step had ended.
	UID types.UID
}

// TouchAnnotation is in every manifest, to be changed without replacing the pod.
const TouchAnnotation = "skewwalk.local/nudge"

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value"`
}

// Probes that kill are removed: on a starved machine they would cause the very
// failures that a walk looks for. An API server sits out its whole grace period
// waiting for watches to end, so that is short. Garbage is collected half as often.
const strategicPatch = `metadata:
  uid: %q
  annotations: {` + TouchAnnotation + `: "0"}
spec:
  terminationGracePeriodSeconds: 1
  volumes: %s
  containers:
  - name: %s
    env: [{name: GOGC, value: "200"}]
    livenessProbe: null
    startupProbe: null
    volumeMounts: %s
`

// Files returns the patch as files for kubeadm's patches folder, by name.
func (p PodPatch) Files() (map[string]string, error) {
	operations := []operation{}
	for _, flag := range slices.Backward(p.Defaults) {
		operations = append(operations, operation{"add", "/spec/containers/0/command/1", flag})
	}
	for _, flag := range p.Overrides {
		operations = append(operations, operation{"add", "/spec/containers/0/command/-", flag})
	}
	volumes, mounts := []corev1.Volume{}, []corev1.VolumeMount{}
	if p.HostDir != "" {
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: p.HostDir}}
		volumes = append(volumes, corev1.Volume{Name: "skewwalk", VolumeSource: source})
		mounts = append(mounts, corev1.VolumeMount{Name: "skewwalk", MountPath: p.HostDir})
	}
	flagsJSON, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	volumesJSON, err := json.Marshal(volumes)
	if err != nil {
		return nil, err
	}
	mountsJSON, err := json.Marshal(mounts)
	if err != nil {
		return nil, err
	}
	return map[string]string{
		p.Container + "0+strategic.yaml": fmt.Sprintf(strategicPatch, p.UID, volumesJSON, p.Container, mountsJSON),
		p.Container + "1+json.json":      string(flagsJSON),
	}, nil
}

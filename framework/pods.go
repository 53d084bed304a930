package framework

import (
	"context"
	"fmt"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// AgentPod returns the spec of a pod that runs the agent's release "v1" or "v2".
func (f *Framework) AgentPod(release string, args ...string) corev1.PodSpec {
	spec := kube.AgentPod(f.AgentImage(release), args...)
	if f.AgentImage(addon.OldRelease) == f.AgentImage(addon.NewRelease) { // As under verify.
		spec.Containers[0].Env = []corev1.EnvVar{{Name: addon.EnvRelease, Value: release}}
	}
	return spec
}

// PodReady reports whether a pod is ready and not being deleted.
func PodReady(pod *corev1.Pod) bool { return kube.PodReady(pod) }

// DescribePod says in one line where a pod is and what holds it up.
func DescribePod(pod *corev1.Pod) string { return kube.DescribePod(pod) }

// HoldReadiness keeps pods of this spec unready, on real and simulated nodes,
// until ReleaseReadiness is called for each. It makes a rollout observable.
func HoldReadiness(spec *corev1.PodSpec) {
	spec.ReadinessGates = append(spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: kube.ReleaseGate})
}

// ReleaseReadiness lets a held pod become ready.
func (f *Framework) ReleaseReadiness(ctx context.Context, pod *corev1.Pod) error {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":"True"}]}}`, kube.ReleaseGate)
	return f.Client.Status().Patch(ctx, pod.DeepCopy(), client.RawPatch(types.StrategicMergePatchType, patch))
}

// PodClient returns a client whose requests, whatever their host, reach one
// port of a pod. It needs Kubelets.
func (f *Framework) PodClient(pod *corev1.Pod, port int) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return f.clients.DialPod(ctx, pod.Namespace, pod.Name, port)
		},
	}}
}

package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/utils/ptr"
)

// PodReady reports whether a pod is ready and not being deleted.
func PodReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// DescribePod says in one line where a pod is and what holds it up.
func DescribePod(pod *corev1.Pod) string {
	text := fmt.Sprintf("pod %s (%s", pod.Name, pod.Status.Phase)
	if pod.Spec.NodeName != "" {
		text += " on " + pod.Spec.NodeName
	}
	if pod.DeletionTimestamp != nil {
		text += ", being deleted"
	}
	if pod.Status.Reason != "" {
		text += fmt.Sprintf(", %s: %s", pod.Status.Reason, pod.Status.Message)
	}
	for _, c := range pod.Status.Conditions {
		if c.Status != corev1.ConditionTrue && (c.Type == corev1.PodScheduled || c.Type == corev1.PodReady) {
			text += fmt.Sprintf(", not %s: %s", c.Type, c.Message)
		}
	}
	for _, c := range ContainerStatuses(pod) {
		if waiting := c.State.Waiting; waiting != nil {
			text += fmt.Sprintf(", container %s %s %s", c.Name, waiting.Reason, waiting.Message)
		} else if ended := c.State.Terminated; ended != nil && ended.ExitCode != 0 {
			text += fmt.Sprintf(", container %s exited with %d %s", c.Name, ended.ExitCode, ended.Message)
		}
	}
	return text + ")"
}

// ContainerStatuses returns the statuses of a pod's init and main containers.
func ContainerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return append(append([]corev1.ContainerStatus{}, pod.Status.InitContainerStatuses...), pod.Status.ContainerStatuses...)
}

// PodLog returns the last lines of each of a pod's containers. For use as
// evidence, it returns the reason as text where it cannot read.
func (c *Clients) PodLog(ctx context.Context, pod *corev1.Pod, lines int64) string {
	var text string
	for _, status := range ContainerStatuses(pod) {
		options := &corev1.PodLogOptions{
			Container: status.Name, TailLines: ptr.To(lines),
			Previous: status.State.Waiting != nil && status.RestartCount > 0,
		}
		log, err := c.Typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
		if err != nil {
			log = fmt.Appendf(nil, "(no log of container %s: %v)\n", status.Name, err)
		}
		text += string(log)
	}
	return text
}

// DialPod opens a connection to a pod's port through a port-forward, the only
// way in that works with every container engine. Each connection has a tunnel
// of its own, so that one broken stream does not end the others.
func (c *Clients) DialPod(ctx context.Context, namespace, pod string, port int) (net.Conn, error) {
	transport, upgrader, err := spdy.RoundTripperFor(c.Plain)
	if err != nil {
		return nil, err
	}
	url := c.Typed.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url.String(), nil)
	if err != nil {
		return nil, err
	}
	tunnel, _, err := spdy.Negotiate(upgrader, &http.Client{Transport: transport}, request, portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, fmt.Errorf("port-forward to pod %s/%s: %w", namespace, pod, err)
	}
	var data io.ReadWriter
	for _, streamType := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		stream, err := tunnel.CreateStream(headers)
		if err != nil {
			_ = tunnel.Close()
			return nil, fmt.Errorf("port-forward to pod %s/%s: %w", namespace, pod, err)
		}
		if streamType == corev1.StreamTypeError {
			go func() { _, _ = io.Copy(io.Discard, stream) }() // Unread frames would block the tunnel.
		}
		data = stream
	}
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(data, far); _ = tunnel.Close() }()
	go func() { _, _ = io.Copy(far, data); _ = far.Close() }()
	return near, nil
}

// NoNodeLabel is a label that no node has, for the node selector of a pod that must never run.
const NoNodeLabel = "skewwalk.local/no-such-node"

// NeverPulled is the image of such a pod.
const NeverPulled = "skewwalk.local/never-pulled"

// WhyUnscheduled is the scheduler's reason, or "".
func WhyUnscheduled(pod *corev1.Pod) string {
	n := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
	if n < 0 {
		return ""
	}
	return pod.Status.Conditions[n].Message
}

// VolumeAffinity, on a snapshot's claim, holds the node affinity of its volume in the source as JSON, or VolumeOnNode.
const (
	VolumeAffinity = "skewwalk.local/volume-affinity"
	VolumeOnNode   = "node"
)

// Repels reports whether a node's taints keep a pod off. Those that report the node's own trouble do not count.
func Repels(taints []corev1.Taint, tolerations []corev1.Toleration) bool {
	return slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") &&
			!slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, true) })
	})
}

// UpdateAnnotation is what an update that should change nothing else sets.
const UpdateAnnotation = "skewwalk.local/updated-at"

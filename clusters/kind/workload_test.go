package kind

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skewwalk/skewwalk/internal/await"
)

const fetchImage = "skewwalk.local/fetch:v1"

// deployFetch puts testdata/fetch on every worker, behind a Service.
func (r *run) deployFetch() {
	named := metav1.ObjectMeta{Name: "fetch", Labels: map[string]string{"app": "fetch"}}
	_, err := r.cluster.client.AppsV1().DaemonSets("default").Create(r.Context(), &appsv1.DaemonSet{
		ObjectMeta: named,
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: named.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: named, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "fetch", Image: fetchImage}}}},
		},
	}, metav1.CreateOptions{})
	r.must(err)
	_, err = r.cluster.client.CoreV1().Services("default").Create(r.Context(), &corev1.Service{
		ObjectMeta: named,
		Spec:       corev1.ServiceSpec{Selector: named.Labels, Ports: []corev1.ServicePort{{Port: 8080}}},
	}, metav1.CreateOptions{})
	r.must(err)
}

// podsReachEachOther goes from the API server to each pod, from there through
// DNS and the Service to a pod, and reads each pod's log from its kubelet.
func (r *run) podsReachEachOther() error {
	client := r.cluster.client.CoreV1().Pods("default")
	return await.Within(r.Context(), 90*time.Second, func(ctx context.Context) error {
		pods, err := client.List(ctx, metav1.ListOptions{LabelSelector: "app=fetch"})
		if err != nil {
			return err
		}
		if want := r.cluster.config.Topology.Workers; len(pods.Items) != want {
			return fmt.Errorf("%d pods, want %d", len(pods.Items), want)
		}
		for _, pod := range pods.Items {
			for _, path := range []string{"/", "/via/fetch.default.svc:8080"} {
				answer, err := client.ProxyGet("http", pod.Name, "8080", path, nil).DoRaw(ctx)
				if err != nil || string(answer) != "one" {
					return fmt.Errorf("%s on %s answers %s with %q: %w", pod.Name, pod.Spec.NodeName, path, answer, err)
				}
			}
			log, err := client.GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
			if err != nil || !strings.Contains(string(log), "asked") {
				return fmt.Errorf("the log of %s is %q: %w", pod.Name, log, err)
			}
		}
		return nil
	})
}

// probeAPI samples the API until the returned function is called, which gives
// the longest time over which requests failed.
func (r *run) probeAPI() func() time.Duration {
	ctx, stop := context.WithCancel(r.Context())
	result := make(chan time.Duration, 1)
	go func() {
		var longest time.Duration
		lastAnswer := time.Now()
		for ticks := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if _, err := r.cluster.client.CoreV1().Namespaces().Get(ctx, "default", metav1.GetOptions{}); err == nil {
				lastAnswer = time.Now()
			} else if ctx.Err() == nil {
				longest = max(longest, time.Since(lastAnswer))
			}
		}
		result <- longest
	}()
	return func() time.Duration { stop(); return <-result }
}

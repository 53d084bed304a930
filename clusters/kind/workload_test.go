package kind

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skewwalk/skewwalk/clusters"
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

// runPodWithClaim runs a pod from an image that the engine holds, with a volume
// of the default class.
func (r *run) runPodWithClaim() error {
	ctx, c := r.Context(), r.cluster
	image := c.config.Name + ":v1"
	r.must(c.writeArchive("mine.tar", []clusters.Image{{Name: image, Binary: c.config.Images[0].Binary}}))
	r.must(c.engine.Run(ctx, "load", "--input", c.share.onHost("mine.tar")))
	defer func() { r.must(c.engine.Run(ctx, "rmi", image)) }()
	r.must(c.LoadImage(ctx, image))

	claim := corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}},
	}
	source := corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim}}}
	_, err := c.client.CoreV1().Pods("default").Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "mine"},
		Spec: corev1.PodSpec{
			Volumes: []corev1.Volume{{Name: "data", VolumeSource: source}},
			Containers: []corev1.Container{{
				Name: "mine", Image: image, ImagePullPolicy: corev1.PullNever, VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
			}},
		},
	}, metav1.CreateOptions{})
	r.must(err)
	return await.Within(ctx, 90*time.Second, func(ctx context.Context) error {
		pod, err := c.client.CoreV1().Pods("default").Get(ctx, "mine", metav1.GetOptions{})
		if err == nil && pod.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("the pod is not running: %v", pod.Status)
		}
		return err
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

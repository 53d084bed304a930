package probes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

const (
	apiPause   = 100 * time.Millisecond
	apiTimeout = 5 * time.Second
	// reactionLimit is the slowest reaction of a controller that is not an outage.
	reactionLimit = 2 * time.Second
	// queuedReactionLimit replaces it while a drain's pods or the checks' copies are ahead in the controller's queue.
	queuedReactionLimit = 30 * time.Second
)

// addAPIServer reads and writes over new and over reused connections. It uses
// plain HTTP clients, because client-go's retries would hide short outages.
func (s *Check) addAPIServer(ctx context.Context, _ control.Status) error {
	tlsConfig, err := rest.TLSConfigFor(s.client.Plain)
	if err != nil {
		return err
	}
	url := fmt.Sprintf("%s/api/v1/namespaces/%s/configmaps/%s", s.client.Plain.Host, namespace, plan.ProbeAPIServer)
	var samples []func(context.Context) error
	for _, reuse := range []bool{false, true} {
		for _, method := range []string{http.MethodGet, http.MethodPatch} {
			httpClient := &http.Client{Transport: &http.Transport{TLSClientConfig: tlsConfig.Clone(), DisableKeepAlives: !reuse, ForceAttemptHTTP2: reuse}}
			samples = append(samples, func(ctx context.Context) error { return request(ctx, httpClient, method, url) })
		}
	}
	s.probes = append(s.probes, sampled(plan.ProbeAPIServer, apiPause, apiTimeout, samples...))
	return s.client.Create(ctx, &corev1.ConfigMap{ObjectMeta: objectMeta(plan.ProbeAPIServer)})
}

func request(ctx context.Context, httpClient *http.Client, method, url string) error {
	var body io.Reader
	if method == http.MethodPatch {
		body = strings.NewReader(fmt.Sprintf(`{"data":{"at":"%d"}}`, time.Now().UnixNano()))
	}
	r, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", string(types.MergePatchType))
	r.Header.Set("User-Agent", kube.UserAgent)
	response, err := httpClient.Do(r)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s: %s", method, response.Status, textutil.Shorten(string(answer), 200))
	}
	return err
}

// addController measures how soon the controller manager reacts to a change.
func (s *Check) addController(ctx context.Context, _ control.Status) error {
	typed, err := kubernetes.NewForConfig(s.client.Plain)
	if err != nil {
		return err
	}
	sets := typed.AppsV1().ReplicaSets(namespace)
	s.probes = append(s.probes, sampled(plan.ProbeController, apiPause, reactionLimit, func(ctx context.Context) error {
		patch := fmt.Appendf(nil, `{"spec":{"minReadySeconds":%d}}`, time.Now().UnixMilli()%1e9)
		changed, err := sets.Patch(ctx, plan.ProbeController, types.MergePatchType, patch, metav1.PatchOptions{})
		if err != nil {
			return err
		}
		return await.Until(ctx, func(ctx context.Context) error {
			live, err := sets.Get(ctx, plan.ProbeController, metav1.GetOptions{})
			if err == nil && live.Status.ObservedGeneration < changed.Generation {
				return errors.New("the ReplicaSet controller has not reacted")
			}
			return err
		})
	}))
	labels := map[string]string{"app": plan.ProbeController}
	return s.client.Create(ctx, &appsv1.ReplicaSet{ObjectMeta: objectMeta(plan.ProbeController), Spec: appsv1.ReplicaSetSpec{
		Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: kube.AgentPod(kube.NeverPulled)},
	}})
}

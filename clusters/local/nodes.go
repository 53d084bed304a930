package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	nodefast "sigs.k8s.io/kwok/kustomize/stage/node/fast"
	heartbeat "sigs.k8s.io/kwok/kustomize/stage/node/heartbeat-with-lease"
	podfast "sigs.k8s.io/kwok/kustomize/stage/pod/fast"
	"sigs.k8s.io/kwok/pkg/apis/internalversion"
	kwokconfig "sigs.k8s.io/kwok/pkg/config"
	"sigs.k8s.io/kwok/pkg/kwok/controllers"
	kwoklog "sigs.k8s.io/kwok/pkg/log"

	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// startNodes registers the workers, has kwok play their kubelets, and provisions their volumes.
func (c *cluster) startNodes(ctx context.Context) error {
	for _, name := range c.config.Topology.WorkerNames() {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
			// Old node lifecycle controllers copy these over the stable ones.
			"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": runtime.GOARCH,
		}}}
		if err := c.admin.Create(ctx, node); err != nil {
			return fmt.Errorf("registering node %s: %w", name, err)
		}
	}
	stages, err := nodeBehaviour()
	if err != nil {
		return err
	}
	// A retrying client picks its watches up as soon as the server is back.
	typed, err := kubernetes.NewForConfig(c.admin.Config)
	if err != nil {
		return err
	}
	controller, err := controllers.NewController(controllers.Config{
		Clock: clock.RealClock{}, TypedClient: kubeletClient{typed}, RESTClient: typed.RESTClient(), RESTMapper: c.admin.RESTMapper(),
		ManageAllNodes: true, LocalStages: stages, ID: "skewwalk", CIDR: "10.244.0.1/16", NodeIP: "10.243.0.1",
		NodeLeaseDurationSeconds: 40, NodeLeaseParallelism: 1,
		PodPlayStageParallelism: 4, NodePlayStageParallelism: 1, PodsOnNodeSyncParallelism: 1,
	})
	if err != nil {
		return fmt.Errorf("configuring kwok: %w", err)
	}
	log, err := os.Create(filepath.Join(c.config.LogDir, "kwok.log"))
	if err != nil {
		return err
	}
	c.closers = append(c.closers, func() { _ = log.Close() })
	if err := controller.Start(kwoklog.NewContext(c.life, kwoklog.NewLogger(log, kwoklog.LevelWarn))); err != nil {
		return fmt.Errorf("starting kwok: %w", err)
	}
	go provisionVolumes(c.life, typed)
	return nil
}

// nodeBehaviour is kwok's fast stages, except that a pod with the release gate
// stays unready until someone opens it, as under a kubelet.
func nodeBehaviour() (map[internalversion.StageResourceRef][]*internalversion.Stage, error) {
	stages := map[internalversion.StageResourceRef][]*internalversion.Stage{}
	for _, text := range []string{
		nodefast.DefaultNodeInit, heartbeat.DefaultNodeHeartbeatWithLease,
		podfast.DefaultPodReady, podfast.DefaultPodComplete, podfast.DefaultPodDelete,
	} {
		stage, err := kwokconfig.UnmarshalWithType[*internalversion.Stage](text)
		if err != nil {
			return nil, fmt.Errorf("reading kwok's stages: %w", err)
		}
		if text == podfast.DefaultPodReady {
			selector := stage.Spec.Selector
			selector.MatchExpressions = append(selector.MatchExpressions, internalversion.MatchExpression{JQ: &internalversion.SelectorJQ{
				Key:      `([.spec.readinessGates[]?.conditionType] - [.status.conditions[]? | select(.status == "True") | .type])[]`,
				Operator: internalversion.SelectorOpNotIn, Values: []string{kube.ReleaseGate},
			}})
		}
		stages[stage.Spec.ResourceRef] = append(stages[stage.Spec.ResourceRef], stage)
	}
	return stages, nil
}

// awaitNodes waits until the node lifecycle controller has cleared the taint
// that every new node gets.
func (c *cluster) awaitNodes(ctx context.Context) error {
	return await.Within(ctx, startLimit, func(ctx context.Context) error {
		select {
		case death := <-c.died:
			return await.Final(death)
		default:
		}
		var nodes corev1.NodeList
		if err := c.admin.List(ctx, &nodes); err != nil {
			return err
		}
		for _, node := range nodes.Items {
			if len(node.Spec.Taints) > 0 || node.Status.Phase != corev1.NodeRunning {
				return fmt.Errorf("node %s is not ready; its taints are %v", node.Name, node.Spec.Taints)
			}
		}
		return nil
	})
}

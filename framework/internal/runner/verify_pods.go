package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/recorder"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

// placedPods is where the pods of specs and add-ons ran at the end of a phase.
type placedPods struct {
	NodeOf map[types.UID]string             `json:"nodeOf"`
	Nodes  map[string]recorder.NodeSnapshot `json:"nodes"`
}

func (v *verifyDriver) podsFile() string { return filepath.Join(v.folder.state(), "pods.json") }

func (v *verifyDriver) savePods(ctx context.Context) (err error) {
	if len(v.Specs) == 0 {
		return nil
	}
	placed := placedPods{NodeOf: map[types.UID]string{}}
	if placed.Nodes, err = recorder.ReadNodes(ctx, v.target.client); err != nil {
		return err
	}
	var labelled corev1.NamespaceList
	if err := v.target.client.List(ctx, &labelled, client.MatchingLabels{kube.RunLabel: v.record.Label}); err != nil {
		return fmt.Errorf("listing the specs' namespaces: %w", err)
	}
	var namespaces []string
	for _, namespace := range labelled.Items {
		namespaces = append(namespaces, namespace.Name)
	}
	for _, running := range v.installation.Status.Addons {
		namespaces = append(namespaces, running.Namespace)
	}
	for _, namespace := range namespaces {
		var pods corev1.PodList
		if err := v.target.client.List(ctx, &pods, client.InNamespace(namespace)); err != nil {
			return fmt.Errorf("listing the pods in %s: %w", namespace, err)
		}
		for _, pod := range pods.Items {
			placed.NodeOf[pod.UID] = pod.Spec.NodeName
		}
	}
	return textfile.SaveState(v.podsFile(), placed)
}

// podsOnUntouchedNodes returns the pods whose loss no work on their nodes would explain.
func (v *verifyDriver) podsOnUntouchedNodes(ctx context.Context) ([]types.UID, error) {
	var placed placedPods
	err := textfile.LoadState(v.podsFile(), &placed)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", v.podsFile(), err)
	}
	nodes, err := recorder.ReadNodes(ctx, v.target.client)
	var untouched []types.UID
	for pod, node := range placed.NodeOf {
		if placed.Nodes[node].ChangeTo(nodes[node]) == (history.Node{}) {
			untouched = append(untouched, pod)
		}
	}
	return untouched, err
}

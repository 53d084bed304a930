package install

import (
	"context"
	"errors"
	"fmt"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/internal/kube"
)

// waitsByDesign reports whether an object's own spec keeps it from going on.
func waitsByDesign(o *Object, live *unstructured.Unstructured) bool {
	spec, _ := live.Object["spec"].(map[string]any)
	switch {
	case o.Is("batch", "Job"):
		return spec["suspend"] == true || spec["parallelism"] == int64(0)
	case o.Is("apps", "Deployment"):
		return spec["paused"] == true
	}
	return false
}

// unreadyAtRest judges an object that waits by design, which kstatus would call in progress for ever.
func unreadyAtRest(o *Object, live *unstructured.Unstructured) error {
	if !o.Is("apps", "Deployment") {
		return nil
	}
	status := func(field string) int64 { return kube.Number(live.Object, "status", field) }
	switch {
	case status("observedGeneration") < live.GetGeneration():
		return errors.New("no controller has observed it")
	case status("readyReplicas") < status("replicas"):
		return fmt.Errorf("it is paused, and %d of its %d pods are ready", status("readyReplicas"), status("replicas"))
	}
	return nil
}

// waitsForConsumer reports whether a claim is pending only because no pod has asked for it yet.
func (in *Installation) waitsForConsumer(ctx context.Context, o *Object, live *unstructured.Unstructured) bool {
	if !o.Is("", "PersistentVolumeClaim") || kube.Text(live.Object, "status", "phase") != "Pending" ||
		live.GetAnnotations()["volume.kubernetes.io/selected-node"] != "" {
		return false
	}
	var class storagev1.StorageClass
	err := in.Server.Clients.Get(ctx, client.ObjectKey{Name: kube.Text(live.Object, "spec", "storageClassName")}, &class)
	return err == nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

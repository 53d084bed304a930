package copies

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/install"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// Unallocated returns a copy without what only one object can hold, and the existing one does.
func Unallocated(u *unstructured.Unstructured) *unstructured.Unstructured {
	fresh, ref := u.DeepCopy(), history.RefOf(u)
	if ref.Is("scheduling.k8s.io", "PriorityClass") {
		delete(fresh.Object, "globalDefault")
	}
	if !ref.Is("", "Service") {
		return fresh
	}
	if kube.Text(fresh.Object, "spec", "clusterIP") != "None" {
		unstructured.RemoveNestedField(fresh.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(fresh.Object, "spec", "clusterIPs")
	}
	unstructured.RemoveNestedField(fresh.Object, "spec", "healthCheckNodePort")
	for _, port := range kube.Items(fresh.Object, "spec", "ports") {
		delete(port, "nodePort")
	}
	return fresh
}

// Create creates an object that is not among the user's. It returns what Installation.Remove needs, and the server's answer.
func Create(
	ctx context.Context, server *install.Server, u *unstructured.Unstructured, mode install.WriteMode,
) (*install.Object, *unstructured.Unstructured, error) {
	o := &install.Object{Ref: history.RefOf(u), Version: u.GroupVersionKind().Version, FromHelm: true}
	created, err := server.CreateFrom(ctx, o, u, mode)
	if err == nil && mode == install.ForReal {
		o.Created = created.GetUID()
	}
	return o, created, err
}

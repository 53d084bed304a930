package install

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
)

// watchedKinds are those whose readiness and disturbance mean something without
// a manifest to compare with.
var watchedKinds = []schema.GroupVersionKind{
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Group: "apps", Version: "v1", Kind: "StatefulSet"},
	{Group: "apps", Version: "v1", Kind: "DaemonSet"},
	{Version: "v1", Kind: "Service"},
	{Version: "v1", Kind: "PersistentVolumeClaim"},
}

// watchOperands tracks, read-only, the workloads that the user's programs have made. The built-in specs make their own come and go.
func (in *Installation) watchOperands(ctx context.Context) error {
	if err := in.Recorder.ReadAuditLog(ctx); err != nil {
		return err
	}
	made := in.Recorder.Operands()
	if len(made) == 0 || len(in.Entries) == 0 {
		return nil
	}
	defer in.assignTitles()
	tracked := in.byRef()
	for _, id := range made {
		if tracked[id] != nil || in.Plan.WantsSuites() && strings.HasPrefix(id.Namespace, "openshift-") {
			continue
		}
		if _, err := in.Server.Get(ctx, id, "v1"); !apierrors.IsNotFound(err) {
			tracked[id] = &Object{Object: observe.Object{Ref: id, Version: "v1", Watched: true}, operand: true}
			in.Objects = append(in.Objects, tracked[id])
			in.follow(tracked[id], nil)
		}
	}
	return nil
}

// watchNamespaces tracks, read-only, what the named namespaces already hold.
func (in *Installation) watchNamespaces(ctx context.Context) error {
	defer in.assignTitles()
	for _, namespace := range in.Plan.Verify.WatchNamespaces {
		if err := in.Server.Clients.Get(ctx, client.ObjectKey{Name: namespace}, &corev1.Namespace{}); err != nil {
			return fmt.Errorf("%w: --watch-namespace: %w", ErrUnusable, err)
		}
		found, tracked := 0, in.byRef()
		for _, kind := range watchedKinds {
			list, err := in.Server.List(ctx, kind, namespace, "")
			if err != nil {
				return fmt.Errorf("--watch-namespace: %w", err)
			}
			for _, live := range list {
				id := history.RefOf(&live)
				if found++; tracked[id] == nil {
					o := &Object{Object: observe.Object{Ref: id, Version: kind.Version, Watched: true}}
					in.Objects = append(in.Objects, o)
					in.follow(o, nil)
				}
			}
		}
		if found == 0 {
			return fmt.Errorf("%w: the namespace %s holds no workload, Service or claim to watch", ErrUnusable, namespace)
		}
	}
	return nil
}

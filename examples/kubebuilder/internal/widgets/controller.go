// Package widgets is the operator's controller and its admission webhooks.
package widgets

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/skewwalk/skewwalk/examples/kubebuilder/api/v1"
)

// SetUpController has the manager write each Widget's generation into its status.
func SetUpController(manager ctrl.Manager) error {
	c := manager.GetClient()
	return ctrl.NewControllerManagedBy(manager).For(&v1.Widget{}).Complete(reconcile.AsReconciler(c, controller{manager}))
}

type controller struct{ ctrl.Manager }

func (c controller) Reconcile(ctx context.Context, widget *v1.Widget) (ctrl.Result, error) {
	widget.Status.ObservedGeneration = widget.Generation
	return ctrl.Result{}, c.GetClient().Status().Update(ctx, widget)
}

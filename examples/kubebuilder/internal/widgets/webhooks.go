package widgets

import (
	"cmp"
	"context"
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/skewwalk/skewwalk/examples/kubebuilder/api/v1"
)

// SetUpWebhooks has the manager default, validate and convert Widgets.
func SetUpWebhooks(manager ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(manager, &v1.Widget{}).WithDefaulter(rules{}).WithValidator(rules{}).Complete()
}

type rules struct{}

func (rules) Default(_ context.Context, widget *v1.Widget) error {
	widget.Spec.Colour = cmp.Or(widget.Spec.Colour, "grey")
	return nil
}

func (rules) ValidateCreate(_ context.Context, widget *v1.Widget) (admission.Warnings, error) {
	if widget.Spec.Size < 1 {
		return nil, errors.New("a Widget's size must be at least 1")
	}
	return nil, nil
}

func (r rules) ValidateUpdate(ctx context.Context, _, widget *v1.Widget) (admission.Warnings, error) {
	return r.ValidateCreate(ctx, widget)
}

func (rules) ValidateDelete(context.Context, *v1.Widget) (admission.Warnings, error) { return nil, nil }

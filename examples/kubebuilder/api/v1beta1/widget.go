// Package v1beta1 is the older version of Widgets, which calls their size a length.
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "github.com/skewwalk/skewwalk/examples/kubebuilder/api/v1"
)

// AddToScheme registers the type.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(schema.GroupVersion{Group: "example.com", Version: "v1beta1"}, &Widget{})
}

// Widget is a thing of some length and colour.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              WidgetSpec      `json:"spec"`
	Status            v1.WidgetStatus `json:"status,omitzero"`
}

// WidgetSpec is what the user wants.
type WidgetSpec struct {
	Length int    `json:"length"`
	Colour string `json:"colour,omitempty"`
}

// ConvertTo fills in the stored version.
func (w *Widget) ConvertTo(hub conversion.Hub) error {
	to := hub.(*v1.Widget)
	to.ObjectMeta, to.Spec, to.Status = w.ObjectMeta, v1.WidgetSpec{Size: w.Spec.Length, Colour: w.Spec.Colour}, w.Status
	return nil
}

// ConvertFrom reads the stored version.
func (w *Widget) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*v1.Widget)
	w.ObjectMeta, w.Spec, w.Status = from.ObjectMeta, WidgetSpec{Length: from.Spec.Size, Colour: from.Spec.Colour}, from.Status
	return nil
}

// DeepCopyObject is what controller-gen would generate.
func (w *Widget) DeepCopyObject() runtime.Object {
	copied := *w
	w.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

package addon

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ImageTriggers is the annotation by which OpenShift sets a workload's images.
const ImageTriggers = "image.openshift.io/triggers"

// EnvTemplates names the file, a JSON list of Templates, from which the specs with LabelOwnTemplates take the user's.
const (
	EnvTemplates      = "SKEWWALK_TEMPLATES"
	LabelOwnTemplates = "own-templates"
)

// Template is one of the user's OpenShift Templates, with the parameters to order it with.
type Template struct {
	Object     json.RawMessage
	Parameters map[string]string
	// OpenShiftKinds are those of its kinds that the cluster needs a CRD for. NeedsOpenShift says that no controller acts on a part of it.
	OpenShiftKinds []schema.GroupVersionKind
	NeedsOpenShift bool
}

package addon

import (
	"encoding/json"
	"math/rand"
	randv2 "math/rand/v2"

	"github.com/openshift/library-go/pkg/template/generator"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ImageTriggers is the annotation by which OpenShift sets a workload's images.
const ImageTriggers = "image.openshift.io/triggers"

// EnvTemplates names the file, a JSON list of Templates, from which the specs with LabelOwnTemplates take the user's.
const (
	EnvTemplates      = "SKEWWALK_TEMPLATES"
	LabelOwnTemplates = "own-templates"
	// AnyTemplate ends those specs' names where they are only listed.
	AnyTemplate = "NAME"
)

// Template is one of the user's OpenShift Templates, with the parameters to order it with.
type Template struct {
	Name       string
	Object     json.RawMessage
	Parameters map[string]string
	// OpenShiftKinds are those of its kinds that the cluster needs a CRD for. NeedsOpenShift says that no controller acts on a part of it.
	OpenShiftKinds []schema.GroupVersionKind
	NeedsOpenShift bool
}

// NewGenerator returns OpenShift's generator of parameters.
func NewGenerator() generator.Generator {
	return generator.NewExpressionValueGenerator(rand.New(unpredictable{}))
}

// unpredictable feeds OpenShift's generator, which makes passwords, from the
// runtime's ChaCha8 source: a seeded math/rand has only 2^31 sequences.
type unpredictable struct{}

func (unpredictable) Int63() int64 { return randv2.Int64() }
func (unpredictable) Seed(int64)   {}

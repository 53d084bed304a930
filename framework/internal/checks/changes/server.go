package changes

import (
	"context"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// canBeRenamed is false for the kinds whose names follow from their specs.
func canBeRenamed(o *observe.Reading) bool {
	return !o.Is("apiextensions.k8s.io", "CustomResourceDefinition") && !o.Is("apiregistration.k8s.io", "APIService")
}

// askServer returns what the server would store of the object under another name, or of its pod.
func askServer(ctx context.Context, api observe.API, q *question) observe.Answer {
	sent, what := copies.Unallocated(q.Manifest), "It is refused when it is created under another name"
	mode := observe.DryRun
	if q.Compared.Kind == observe.Pod && q.State == "" { // The second answer must be a new one.
		mode = observe.DryRunOnce
	}
	if q.Compared.Kind == observe.Pod {
		sent, what = copies.PodOf(q.Object, q.Manifest), "A pod from its template is refused"
	}
	sent.SetName(copies.NewName(q.Object))
	stored, err := api.Create(ctx, sent, nil, mode)
	if refusal.Is(err, refusal.AlreadyExists) {
		return observe.Exclude("an object has the name that its copy would take")
	} else if err != nil {
		return observe.Of(err, what)
	}
	q.Compared.Set = fields.Of(sent)
	return observe.Answer{State: observe.Accepted, Stored: &observe.Stored{Fields: flatten(copies.Unallocated(stored))}}
}

var (
	tokenVolume = regexp.MustCompile(`(kube-api-access|-token)-[a-z0-9]{5}\b`)
	// Two answers within a second would agree on a time.
	timestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d|^1\d{9}(\d{3})?$`)
)

// flatten leaves out a Secret's data, and gives generated names and times one form.
func flatten(stored *unstructured.Unstructured) fields.Fields {
	if history.RefOf(stored).Is("", "Secret") {
		stored.Object = map[string]any{"type": stored.Object["type"], "immutable": stored.Object["immutable"]}
	}
	flat := fields.Fields{}
	for path, value := range fields.Of(stored) {
		if timestamp.MatchString(value) {
			value = "(a time)"
		}
		flat[tokenVolume.ReplaceAllString(path, "$1")] = tokenVolume.ReplaceAllString(value, "$1")
	}
	if finalizers := stored.GetFinalizers(); len(finalizers) > 0 {
		flat["metadata.finalizers"] = strings.Join(finalizers, ", ")
	}
	return flat
}

package availability

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// workloadIndex holds the user's workloads that have replicas, under each label of their pods.
type workloadIndex map[podLabel][]workload

type podLabel struct{ namespace, key, value string }

type workload struct {
	*observe.Reading
	podLabels labels.Set
}

func indexWorkloads(objects []*observe.Reading) workloadIndex {
	index := workloadIndex{}
	for _, r := range objects {
		if r.Live == nil || r.TemplatePath() == nil || kube.Number(r.Live.Object, "spec", "replicas") == 0 {
			continue
		}
		set, _, _ := unstructured.NestedStringMap(r.Live.Object, append(r.TemplatePath(), "metadata", "labels")...)
		for key, value := range set {
			label := podLabel{r.Namespace, key, value}
			index[label] = append(index[label], workload{r, set})
		}
	}
	return index
}

// matching takes a Service's selector, which is not empty.
func (index workloadIndex) matching(namespace string, selector map[string]string) (found []*observe.Reading) {
	key, wanted := slices.Min(slices.Collect(maps.Keys(selector))), labels.SelectorFromValidatedSet(selector)
	for _, w := range index[podLabel{namespace, key, selector[key]}] {
		if wanted.Matches(w.podLabels) {
			found = append(found, w.Reading)
		}
	}
	return found
}

func replicas(workloads []*observe.Reading) (sum int) {
	for _, r := range workloads {
		sum += int(kube.Number(r.Live.Object, "spec", "replicas"))
	}
	return sum
}

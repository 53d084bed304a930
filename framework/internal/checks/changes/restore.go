package changes

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
)

func restoreAll(ctx context.Context, api observe.API, objects []*observe.Reading) []observe.Observation {
	podsIn := map[string]func() (podsByUID, error){}
	for _, r := range objects {
		if podsIn[r.Namespace] == nil {
			podsIn[r.Namespace] = sync.OnceValues(func() (podsByUID, error) { return listPods(ctx, api, r.Namespace) })
		}
	}
	return observe.Each(ctx, objects, func(r *observe.Reading) []observe.Observation {
		q := newQuestion(observe.Restore, r)
		q.Answer = restore(ctx, api, r, podsIn[r.Namespace])
		return []observe.Observation{q.Observation}
	})
}

// podsByUID does not use our own type, which would drop the fields that it does not know.
type podsByUID map[types.UID]*unstructured.Unstructured

func listPods(ctx context.Context, api observe.API, namespace string) (podsByUID, error) {
	list, err := api.List(ctx, corev1.SchemeGroupVersion.WithKind("Pod"), namespace, "")
	pods := podsByUID{}
	for n := range list {
		pods[list[n].GetUID()] = &list[n]
	}
	return pods, err
}

// restore creates again the object, a running pod, and a pod that this server has made, each as it is stored.
func restore(ctx context.Context, api observe.API, r *observe.Reading, runningPods func() (podsByUID, error)) observe.Answer {
	if r.Live == nil {
		return observe.Exclude("it cannot be read")
	}
	answer := copies.Restore(ctx, api, r.Live, "The object")
	if len(r.Pods) > 0 && !r.Is("", "Pod") && answer.State == observe.Accepted {
		pods, err := runningPods()
		if answer = observe.Of(err, "Its pods cannot be listed"); pods[slices.Min(r.Pods)] != nil {
			answer = copies.Restore(ctx, api, pods[slices.Min(r.Pods)], "A pod")
		}
	}
	if r.TemplatePath() != nil && answer.State == observe.Accepted {
		made, err := api.Create(ctx, copies.PodOf(r.Object, r.Manifest), nil, observe.DryRunOnce)
		if err == nil {
			return copies.Restore(ctx, api, made, "A pod")
		}
		if unmade := observe.Of(err, ""); unmade.State == observe.Unanswered { // "can get new pods" reports a refusal.
			return unmade
		}
	}
	return answer
}

package versions

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/install"
	"github.com/skewwalk/skewwalk/internal/kube"
)

var crdResource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// trial is what came of using a CRD's objects in one version. Each error is the first of its sort.
type trial struct {
	written int
	// denied is a write that a schema or an admission rule refused; untried, one that cannot be a dry run or needs rights.
	failure, denied, untried error
}

// try lists the objects, and updates each as a dry run. That converts and validates it without changing what is stored.
func (c *check) try(ctx context.Context, crd *unstructured.Unstructured, version string) (found trial) {
	resource := schema.GroupVersionResource{
		Group: kube.Text(crd.Object, "spec", "group"), Version: version, Resource: kube.Text(crd.Object, "spec", "names", "plural"),
	}
	var objects []history.Ref
	err := c.Server.EachOf(ctx, resource, func(u *unstructured.Unstructured) { objects = append(objects, history.RefOf(u)) })
	if apierrors.IsForbidden(err) {
		return trial{untried: err}
	} else if err != nil {
		return trial{failure: fmt.Errorf("%s cannot be read as %s: %w", crd.GetName(), version, err)}
	}
	answers := make([]error, len(objects))
	install.Each(ctx, objects, func(n int, o history.Ref) { answers[n] = c.Server.TryUpdate(ctx, resource, o) })
	for n, answer := range answers {
		if answer == nil {
			found.written++
			continue
		}
		err := fmt.Errorf("%s cannot be written as %s: %w", objects[n], version, answer)
		switch text := answer.Error(); {
		case apierrors.IsNotFound(answer): // It was deleted after the list.
		case strings.Contains(text, "does not support dry run"), strings.Contains(text, "cannot patch resource"):
			found.untried = cmp.Or(found.untried, err)
		case apierrors.IsInvalid(answer), apierrors.IsForbidden(answer), strings.Contains(text, "denied"):
			found.denied = cmp.Or(found.denied, err)
		default:
			found.failure = cmp.Or(found.failure, err)
		}
	}
	return found
}

package install

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/skewwalk/skewwalk/framework/internal/history"
)

// UpdateAnnotation is what an update that should change nothing else sets.
const UpdateAnnotation = "skewwalk.local/updated-at"

const pageSize = 500

// EachOf visits a resource's objects in all namespaces. The server's warnings are left out, since no input asked for this version.
func (s *Server) EachOf(ctx context.Context, resource schema.GroupVersionResource, visit func(*unstructured.Unstructured)) error {
	return s.eachPage(ctx, s.dynamic.Resource(resource), func(page []unstructured.Unstructured) {
		for n := range page {
			visit(&page[n])
		}
	})
}

func (s *Server) eachPage(ctx context.Context, resource dynamic.ResourceInterface, visit func([]unstructured.Unstructured)) error {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		var page *unstructured.UnstructuredList
		_, err := s.Write(ctx, func() (_ *unstructured.Unstructured, err error) { // A list calls the conversion webhook.
			page, err = resource.List(ctx, options)
			return nil, err
		})
		if err != nil {
			return err
		}
		visit(page.Items)
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return nil
		}
	}
}

// HasAdmissionRules reports whether the cluster has, or may have, a webhook or an admission policy.
func (s *Server) HasAdmissionRules(ctx context.Context) bool {
	for _, kind := range []string{
		"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "MutatingAdmissionPolicy",
	} {
		resource, err := s.locate(admissionv1.SchemeGroupVersion.WithKind(kind))
		if errors.Is(err, ErrNotServed) {
			continue
		}
		found := false
		if err != nil || s.EachOf(ctx, resource, func(*unstructured.Unstructured) { found = true }) != nil || found {
			return true
		}
	}
	return false
}

// TryUpdate annotates an object through one version, as a dry run.
func (s *Server) TryUpdate(ctx context.Context, resource schema.GroupVersionResource, object history.Ref) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"dry run"}}}`, UpdateAnnotation)
	_, err := s.Write(ctx, func() (*unstructured.Unstructured, error) {
		options := metav1.PatchOptions{DryRun: DryRun.option()}
		return s.dynamic.Resource(resource).Namespace(object.Namespace).Patch(ctx, object.Name, types.MergePatchType, patch, options)
	})
	return err
}

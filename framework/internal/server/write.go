package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"

	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// createGrace is how long an interrupted run waits for the answer to a create.
const createGrace = 5 * time.Second

func dryRun(mode observe.WriteMode) []string {
	if mode != observe.ForReal {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// Create refuses unknown fields as kubectl does, unless the object is a copy or Helm's.
func (s *Server) Create(
	ctx context.Context, u *unstructured.Unstructured, of *observe.Object, mode observe.WriteMode,
) (created *unstructured.Unstructured, _ error) {
	if mode == observe.DryRunOnce {
		return s.accepted.createOnce(u, of != nil, func() (*unstructured.Unstructured, error) { return s.Create(ctx, u, of, observe.DryRun) })
	}
	resource, err := s.resource(ctx, u.GroupVersionKind(), cmp.Or(u.GetNamespace(), metav1.NamespaceDefault), thatVersion)
	if err != nil {
		return nil, err
	}
	options := metav1.CreateOptions{DryRun: dryRun(mode), FieldValidation: metav1.FieldValidationStrict}
	if of == nil || of.Lenient {
		options.FieldValidation = metav1.FieldValidationWarn
	}
	sending := ctx
	if mode == observe.ForReal && ctx.Err() == nil { // If it were cut off, the object could appear after the clean-up.
		var cancel context.CancelFunc
		sending, cancel = await.Linger(ctx, createGrace)
		defer cancel()
	}
	err = s.Send(ctx, func() (err error) { created, err = resource.Create(about(sending, of), u, options); return err })
	return created, err
}

// Apply is "kubectl apply", on the server's side for an object with a manager.
func (s *Server) Apply(
	ctx context.Context, o *observe.Object, previous, live *unstructured.Unstructured, mode observe.WriteMode,
) (*unstructured.Unstructured, error) {
	resource, err := s.resource(ctx, o.GVK(), o.Namespace, thatVersion)
	if err == nil && o.Manager != "" {
		options := metav1.ApplyOptions{FieldManager: o.Manager, Force: true, DryRun: dryRun(mode)}
		err = s.Send(ctx, func() (err error) { live, err = resource.Apply(about(ctx, o), o.Name, o.Manifest, options); return err })
		return live, err
	}
	if err == nil && (live == nil || live.GroupVersionKind() != o.GVK()) {
		live, err = resource.Get(ctx, o.Name, metav1.GetOptions{})
	}
	if err == nil {
		var kind types.PatchType
		var patch []byte
		if kind, patch, err = threeWayPatch(previous, o.Manifest, live); err != nil {
			return nil, fmt.Errorf("computing the patch: %w", err)
		}
		if mode == observe.DryRunOnce && string(patch) == "{}" && s.accepted.hasUpdate(o.Ref) {
			return live, nil // That update was this patch and an annotation.
		}
		live, err = s.patch(ctx, resource, o, kind, patch, mode)
	}
	if apierrors.IsNotFound(err) {
		return s.Create(ctx, o.Manifest, o, mode)
	}
	return live, err
}

// Annotate is an update that should change nothing else.
func (s *Server) Annotate(ctx context.Context, o *observe.Object, value string, mode observe.WriteMode) (*unstructured.Unstructured, error) {
	updated, err := s.Merge(ctx, o, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, kube.UpdateAnnotation, value), mode)
	if err == nil {
		s.accepted.noteUpdate(o.Ref)
	}
	return updated, err
}

// Merge sends a merge patch, in any version.
func (s *Server) Merge(ctx context.Context, o *observe.Object, patch []byte, mode observe.WriteMode) (*unstructured.Unstructured, error) {
	resource, err := s.resource(ctx, o.GVK(), o.Namespace, anyVersion)
	if err != nil {
		return nil, err
	}
	return s.patch(ctx, resource, o, types.MergePatchType, patch, mode)
}

func (s *Server) patch(
	ctx context.Context, resource dynamic.ResourceInterface, o *observe.Object, kind types.PatchType, patch []byte, mode observe.WriteMode,
) (patched *unstructured.Unstructured, _ error) {
	err := s.Send(ctx, func() (err error) {
		patched, err = resource.Patch(about(ctx, o), o.Name, kind, patch, metav1.PatchOptions{DryRun: dryRun(mode)})
		return err
	})
	return patched, err
}

// Remove deletes the very object that Create returned, even once ctx has ended.
func (s *Server) Remove(ctx context.Context, created *unstructured.Unstructured) error {
	ctx, cancel := await.Linger(ctx, createGrace)
	defer cancel()
	return s.Delete(ctx, observe.ObjectOf(created), created.GetUID())
}

// Delete deletes an object if it still has this UID.
func (s *Server) Delete(ctx context.Context, o *observe.Object, uid types.UID) error {
	resource, err := s.resource(ctx, o.GVK(), o.Namespace, anyVersion)
	if err == nil {
		err = resource.Delete(ctx, o.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	if err == nil || kube.IsGone(err) || refusal.Is(err, refusal.NotServed) {
		return nil
	}
	return fmt.Errorf("removing %s: %w", o.Ref, err)
}

func threeWayPatch(previous, wanted, live *unstructured.Unstructured) (types.PatchType, []byte, error) {
	previous = previous.DeepCopy()
	previous.SetAPIVersion(wanted.GetAPIVersion())
	var documents [3][]byte
	for n, u := range []*unstructured.Unstructured{previous, wanted, live} {
		var err error
		if documents[n], err = json.Marshal(u.Object); err != nil {
			return "", nil, err
		}
	}
	// The client's types may lack an old release's fields, which a merge patch does not need.
	if typed, err := kube.BuiltInTypes.New(wanted.GroupVersionKind()); err == nil {
		if meta, err := strategicpatch.NewPatchMetaFromStruct(typed); err == nil {
			if patch, err := strategicpatch.CreateThreeWayMergePatch(documents[0], documents[1], documents[2], meta, true); err == nil {
				return types.StrategicMergePatchType, patch, nil
			}
		}
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(documents[0], documents[1], documents[2])
	return types.MergePatchType, patch, err
}

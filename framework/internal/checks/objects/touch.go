package objects

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/install"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

// touch runs the checks that write. All but the update are dry runs, which pass
// through admission and validation yet cannot undo what an autoscaler, an
// operator or a set-up command has done to the object.
func (s suite) touch(ctx context.Context, o *install.Object, live *unstructured.Unstructured, sheet *sheet) {
	switch {
	case o.Watched:
		return
	case o.Withheld != "":
		sheet[appliesAgain], sheet[takesUpdate] = skipped(o.Withheld), skipped(o.Withheld)
		if sheet[creatable] = skipped(o.Withheld); !o.Custom() {
			sheet.time(creatable, func() outcome { return s.checkCreatable(ctx, o) })
		}
		return
	case o.Refused != "":
		sheet[appliesAgain] = failed("%s could not be installed: %s", o.Ref, o.Refused)
		sheet[takesUpdate], sheet[creatable] = sheet[ready], sheet[ready]
		return
	}
	var refusal error
	sheet.time(appliesAgain, func() outcome {
		refusal = s.applyAgain(ctx, o, live)
		if refusal == nil && o.Origin != nil {
			return s.checkWriters(ctx, o)
		}
		return outcomeOfWrite(o, "cannot be applied again", refusal)
	})
	sheet.time(takesUpdate, func() outcome { return s.checkUpdate(ctx, o) })
	if s.Oldest.Version != s.Newest.Version {
		sheet.time(survivesOldWrite, func() outcome { return s.checkOldWrite(ctx, o) })
	}
	if sheet[creatable] = skipped("its API is not served, as \"applies again\" reports"); !errors.Is(refusal, install.ErrNotServed) {
		sheet.time(creatable, func() outcome { return s.checkCreatable(ctx, o) })
	}
}

func (s suite) applyAgain(ctx context.Context, o *install.Object, live *unstructured.Unstructured) error {
	if live != nil && live.GroupVersionKind() == o.GVK() {
		_, err := s.Server.ApplyOver(ctx, o, o.Manifest, live, install.DryRun)
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	_, err := s.Server.ApplyAgain(ctx, o, o.Manifest, install.DryRun)
	return err
}

func outcomeOfWrite(o *install.Object, what string, err error) outcome {
	switch {
	case err == nil:
		return passed
	case strings.Contains(err.Error(), "does not support dry run"):
		return skipped(err.Error())
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), strings.Contains(err.Error(), `namespaces "`+o.Namespace+`" not found`):
		return skipped("its namespace has been deleted")
	}
	return failed("%s %s: %v", o.Ref, what, err)
}

func (s suite) checkUpdate(ctx context.Context, o *install.Object) outcome {
	resource, err := s.Server.AnyVersion(o)
	if err == nil {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, install.UpdateAnnotation, s.Status.StageID)
		var updated *unstructured.Unstructured
		updated, err = s.Server.Write(ctx, func() (*unstructured.Unstructured, error) {
			return resource.Patch(install.About(ctx, o), o.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		})
		if err == nil {
			s.Recorder.Observe(o.Ref, updated, history.Writer{User: history.Self})
		}
	}
	if apierrors.IsNotFound(err) || errors.Is(err, install.ErrNotServed) {
		return skipped("it no longer exists")
	}
	return outcomeOfWrite(o, "cannot be updated", err)
}

// checkOldWrite compares what the newest and the oldest server would store. An
// old server drops the fields that it does not know from whatever it writes.
func (s suite) checkOldWrite(ctx context.Context, o *install.Object) outcome {
	viaNewest, err := s.Newest.ApplyAgain(ctx, o, o.Manifest, install.DryRun)
	if err != nil {
		return skipped("the newest API server does not take it: " + err.Error())
	}
	viaOldest, err := s.Oldest.ApplyAgain(ctx, o, o.Manifest, install.DryRun)
	if errors.Is(err, install.ErrNotServed) {
		return skipped(err.Error())
	} else if err != nil {
		return outcomeOfWrite(o, fmt.Sprintf("cannot be written through kube-apiserver %s", s.Oldest.Version), err)
	}
	if diff := lostFields(o, viaNewest, viaOldest); diff != "" {
		return failed("%s has fields through kube-apiserver %s that any write through %s erases, without an error:\n%s",
			o.Ref, s.Newest.Version, s.Oldest.Version, diff).with("Diff", diff)
	}
	return passed
}

// lostFields lists, as a diff's lines, the user's fields that before has and after lacks.
func lostFields(o *install.Object, before, after *unstructured.Unstructured) string {
	selection := fields.Select(o.Manifest)
	had, has := selection.Of(before, nil), selection.Of(after, nil)
	var lines []string
	for _, path := range slices.Sorted(maps.Keys(had)) {
		if _, kept := has[path]; !kept && !fields.IsSize(path) {
			lines = append(lines, fmt.Sprintf("- %s: %s", path, had[path]))
		}
	}
	return strings.Join(lines, "\n")
}

// checkCreatable creates the object under its own name, as a dry run. A server
// looks for the name last of all, so "already exists" means that all else passed.
func (s suite) checkCreatable(ctx context.Context, o *install.Object) outcome {
	_, err := s.Server.CreateFrom(ctx, o, copies.Unallocated(o.Manifest), install.DryRun)
	if apierrors.IsAlreadyExists(err) {
		return passed
	}
	out := outcomeOfWrite(o, "could not be created on a new cluster", err)
	if out.status == report.Failed && strings.Contains(out.message, "exceeded quota") {
		return skipped("the existing object fills the quota")
	}
	return out
}

// steppedNode is the node whose kubelet has just changed, or "".
func (s suite) steppedNode() string {
	if s.Status.Step.Kind == skew.StepKubelet {
		return s.Status.Step.Node
	}
	return ""
}

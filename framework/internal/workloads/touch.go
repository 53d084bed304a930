package workloads

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

const touchAnnotation = "skewwalk.local/updated-at"

// touch runs the checks that write. All but the update are dry runs, which pass
// through admission and validation yet cannot undo what an autoscaler, an
// operator or a set-up command has done to the object.
func (s *Session) touch(ctx context.Context, o *object, sheet *sheet) {
	switch {
	case o.Watched:
		return
	case o.Withheld != "":
		sheet[appliesAgain], sheet[takesUpdate] = skipped(o.Withheld), skipped(o.Withheld)
		if sheet[creatable] = skipped(o.Withheld); !o.custom() {
			sheet.time(creatable, func() outcome { return s.checkCreatable(ctx, o) })
		}
		return
	case o.Refused != "":
		sheet[appliesAgain] = failed("%s could not be installed: %s", o.identity, o.Refused)
		sheet[takesUpdate], sheet[creatable] = sheet[ready], sheet[ready]
		return
	}
	var refusal error
	sheet.time(appliesAgain, func() outcome {
		_, refusal = s.server.apply(ctx, o, o.manifest, dryRun)
		return judgeWrite(o, "cannot be applied again", refusal)
	})
	sheet.time(takesUpdate, func() outcome { return s.checkUpdate(ctx, o) })
	if s.oldest.version != s.newest.version {
		sheet.time(survivesOldWrite, func() outcome { return s.checkOldWrite(ctx, o) })
	}
	if sheet[creatable] = skipped("its API is not served, as \"applies again\" reports"); !errors.Is(refusal, errNotServed) {
		sheet.time(creatable, func() outcome { return s.checkCreatable(ctx, o) })
	}
}

func judgeWrite(o *object, what string, err error) outcome {
	switch {
	case err == nil:
		return passed
	case strings.Contains(err.Error(), "does not support dry run"):
		return skipped(err.Error())
	}
	return failed("%s %s: %v", o.identity, what, err)
}

func (s *Session) checkUpdate(ctx context.Context, o *object) outcome {
	resource, err := s.server.anyVersion(o)
	if err == nil {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, touchAnnotation, s.status.StageID)
		_, err = s.server.write(ctx, func() (*unstructured.Unstructured, error) {
			return resource.Patch(about(ctx, o), o.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		})
	}
	if apierrors.IsNotFound(err) || errors.Is(err, errNotServed) {
		return skipped("it no longer exists")
	}
	return judgeWrite(o, "cannot be updated", err)
}

// checkOldWrite compares what the newest and the oldest server would store. An
// old server drops the fields that it does not know from whatever it writes.
func (s *Session) checkOldWrite(ctx context.Context, o *object) outcome {
	viaNewest, err := s.newest.apply(ctx, o, o.manifest, dryRun)
	if err != nil {
		return skipped("the newest API server does not take it: " + err.Error())
	}
	viaOldest, err := s.oldest.apply(ctx, o, o.manifest, dryRun)
	if errors.Is(err, errNotServed) {
		return skipped(err.Error())
	} else if err != nil {
		return judgeWrite(o, fmt.Sprintf("cannot be written through kube-apiserver %s", s.oldest.version), err)
	}
	if diff := s.fieldsOf(o, viaNewest).diff(s.fieldsOf(o, viaOldest), false); diff != "" {
		return failed("%s has fields through kube-apiserver %s that any write through %s erases, without an error:\n%s",
			o.identity, s.newest.version, s.oldest.version, diff).with("Diff", diff)
	}
	return passed
}

// checkCreatable creates the object under its own name, as a dry run. A server
// looks for the name last of all, so "already exists" means that all else passed.
func (s *Session) checkCreatable(ctx context.Context, o *object) outcome {
	fresh := o.manifest.DeepCopy()
	// The existing object holds these, and only one can.
	if o.is("", "Service") {
		if text(fresh.Object, "spec", "clusterIP") != "None" {
			unstructured.RemoveNestedField(fresh.Object, "spec", "clusterIP")
			unstructured.RemoveNestedField(fresh.Object, "spec", "clusterIPs")
		}
		unstructured.RemoveNestedField(fresh.Object, "spec", "healthCheckNodePort")
		for _, port := range items(fresh.Object, "spec", "ports") {
			delete(port, "nodePort")
		}
	} else if o.is("scheduling.k8s.io", "PriorityClass") {
		delete(fresh.Object, "globalDefault")
	}
	_, err := s.server.create(ctx, o, fresh, dryRun)
	if apierrors.IsAlreadyExists(err) {
		return passed
	}
	out := judgeWrite(o, "could not be created on a new cluster", err)
	if out.status == report.Failed && strings.Contains(out.message, "exceeded quota") {
		return skipped("the existing object fills the quota")
	}
	return out
}

// steppedNode is the node whose kubelet has just changed, or "".
func (s *Session) steppedNode() string {
	if s.status.Step.Kind == skew.StepKubelet {
		return s.status.Step.Node
	}
	return ""
}

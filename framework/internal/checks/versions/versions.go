// Package versions checks, after an entry's upgrade, that custom resources can still be used in each version of their CRD.
package versions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/install"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/walk"
	"github.com/skewwalk/skewwalk/internal/kube"
)

type check struct {
	walk.Stateless
	*install.Installation
	// unwritable holds, by CRD, why its objects could not be written before the upgrade either.
	unwritable map[string]error
}

// New returns the check.
func New(installation *install.Installation) walk.Check { return &check{Installation: installation} }

// Around tries the writes before an upgrade too, since a kind whose rules forbid every update has not been broken by it.
func (c *check) Around(ctx context.Context, step skew.Step, take func() error) error {
	c.unwritable = map[string]error{}
	if step.Entry == "" || c.Server == nil {
		return take()
	}
	crds, _ := c.definitions(ctx) // The same request fails again after the step, where it is reported.
	for _, crd := range crds {
		if c.canConvert(crd) {
			c.unwritable[crd.GetName()] = c.try(ctx, crd, storageVersion(crd)).denied
		}
	}
	return take()
}

func (c *check) Stage(ctx context.Context, status control.Status) ([]report.Result, error) {
	if status.Step.Entry == "" {
		return nil, nil
	}
	crds, err := c.definitions(ctx)
	if err != nil {
		return nil, err
	}
	var results []report.Result
	for _, crd := range crds {
		o := cmp.Or(c.tracked(crd), &install.Object{Title: crd.GetKind() + "/" + crd.GetName()})
		usable := report.Result{Suite: report.SuiteWorkloads, Subject: o.Title, Name: o.Title + " is read and written in each version"}
		usable.Status, usable.Message = c.judgeUse(ctx, crd)
		kept := report.Result{Suite: report.SuiteWorkloads, Subject: o.Title, Name: o.Title + " keeps its stored versions"}
		kept.Status, kept.Message = c.judgeStored(crd, o.Manifest)
		if usable.Status != "" {
			results = append(results, usable)
		}
		if o.Manifest != nil {
			results = append(results, kept)
		}
	}
	return results, context.Cause(ctx)
}

func (c *check) tracked(crd *unstructured.Unstructured) *install.Object {
	ref := history.RefOf(crd)
	n := slices.IndexFunc(c.Objects, func(o *install.Object) bool { return o.Ref == ref })
	if n < 0 {
		return nil
	}
	return c.Objects[n]
}

// definitions returns the CRDs among the inputs and, on a cluster of our own, those that a command or a program has made.
func (c *check) definitions(ctx context.Context) ([]*unstructured.Unstructured, error) {
	var found []*unstructured.Unstructured
	err := c.Server.EachOf(ctx, crdResource, func(crd *unstructured.Unstructured) {
		made := c.Status.Managed && !strings.HasSuffix(crd.GetName(), ".skewwalk.local")
		if crd.GetDeletionTimestamp() == nil && (made || c.tracked(crd) != nil) {
			found = append(found, crd)
		}
	})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		c.Limit("The versions of custom resources were not checked: " + err.Error())
		return nil, nil
	}
	return found, err
}

func (c *check) canConvert(crd *unstructured.Unstructured) bool {
	return c.Status.RealNodes || !install.ConvertsInPod(crd)
}

// judgeUse gives no status to a CRD without objects.
func (c *check) judgeUse(ctx context.Context, crd *unstructured.Unstructured) (report.Status, string) {
	if !c.canConvert(crd) {
		return report.Skipped, "its conversion webhook is in a pod, and no image runs on simulated nodes"
	}
	var failures []string
	var status report.Status
	var skip string
	for _, version := range servedVersions(crd) {
		found := c.try(ctx, crd, version)
		switch before := c.unwritable[crd.GetName()]; {
		case found.failure != nil:
			failures = append(failures, found.failure.Error())
		case found.denied != nil && before == nil:
			failures = append(failures, found.denied.Error())
		case found.denied != nil:
			skip = "before the upgrade too, " + before.Error()
		case found.untried != nil:
			skip = found.untried.Error()
		case found.written > 0:
			status = report.Passed
		}
	}
	switch {
	case len(failures) > 0:
		return report.Failed, strings.Join(failures, "\n")
	case skip != "":
		return report.Skipped, skip
	}
	return status, ""
}

// judgeStored compares the release with the cluster, whose API server will have refused a CRD that drops a stored version.
func (c *check) judgeStored(live, release *unstructured.Unstructured) (report.Status, string) {
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	const remedy = "write every object again, and then remove the version from the CRD's status.storedVersions"
	for _, version := range stored {
		if release != nil && !slices.Contains(versionsOf(release, "name"), version) {
			return report.Failed, fmt.Sprintf("This release of %s drops %s, in which objects may still be stored. "+
				"Keep it for one more release, in which you %s.", live.GetName(), version, remedy)
		}
		if version != storageVersion(live) {
			c.Warn(fmt.Sprintf("objects of %s may still be stored as %s: before a release drops that, %s", live.GetName(), version, remedy))
		}
	}
	return report.Passed, ""
}

// versionsOf returns the names of the versions in which a field is set and not false.
func versionsOf(crd *unstructured.Unstructured, field string) []string {
	var names []string
	for _, version := range kube.Items(crd.Object, "spec", "versions") {
		if value := version[field]; value != nil && value != false {
			names = append(names, kube.Text(version, "name"))
		}
	}
	if only := kube.Text(crd.Object, "spec", "version"); len(names) == 0 && only != "" { // apiextensions.k8s.io/v1beta1
		return []string{only}
	}
	return names
}

func servedVersions(crd *unstructured.Unstructured) []string { return versionsOf(crd, "served") }

func storageVersion(crd *unstructured.Unstructured) string {
	return strings.Join(versionsOf(crd, "storage"), "")
}

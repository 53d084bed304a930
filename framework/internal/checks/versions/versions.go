// Package versions checks, after an entry's upgrade, that custom resources can still be used in each version of their CRD.
package versions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Check is the check.
type Check struct {
	// BeforeUpgrade takes the reference for the next step, and so comes after whatever may create or change custom resources.
	BeforeUpgrade bool
}

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// Observe also asks before an upgrade, since a kind whose rules forbid every update has not been broken by it.
func (c Check) Observe(ctx context.Context, view *observe.View) (observed []observe.Observation, _ error) {
	after, before := !c.BeforeUpgrade && view.Step.Entry != "", c.BeforeUpgrade && view.Next != nil && view.Next.Entry != ""
	if !after && !before {
		return nil, nil
	}
	tracked := map[history.Ref]*observe.Object{}
	for _, r := range view.Objects {
		tracked[r.Ref] = r.Object
	}
	crds, err := view.API.List(ctx, crdKind, "", "")
	if err != nil && after && (view.Managed || slices.ContainsFunc(view.Objects, func(r *observe.Reading) bool { return r.Kind == crdKind.Kind })) {
		question := observe.Question{Suite: report.SuiteWorkloads, Name: "the CustomResourceDefinitions can be listed"}
		return []observe.Observation{{Question: question, Answer: observe.Of(err, "they cannot")}}, nil
	}
	for _, crd := range crds {
		o := tracked[history.RefOf(&crd)]
		// On a cluster of our own, a command or a program may have made it.
		if crd.GetDeletionTimestamp() != nil || o == nil && (!view.Managed || strings.HasSuffix(crd.GetName(), ".skewwalk.local")) {
			continue
		}
		o = cmp.Or(o, &observe.Object{Title: crd.GetKind() + "/" + crd.GetName()})
		usable := o.Question("is read and written in each version")
		if after {
			observed = append(observed, observe.Ask(usable, func() observe.Answer { return use(ctx, view, &crd, versionsOf(&crd, "served")...) }))
		}
		if after && o.Manifest != nil {
			observed = append(observed, observe.Observation{Question: o.Question("keeps its stored versions"), Answer: stored(view, &crd, o.Manifest)})
		}
		observed = append(observed, c.resources(ctx, view, &crd, o, tracked)...)
		if before {
			observed = append(observed, observe.Observation{Question: usable, Answer: use(ctx, view, &crd, storageVersion(&crd)), Reference: true})
		}
	}
	return slices.DeleteFunc(observed, func(o observe.Observation) bool { return o.State == "" }), context.Cause(ctx)
}

// use lists the objects, and updates each as a dry run. That converts and validates it without
// changing what is stored. It gives no state for a CRD without objects.
func use(ctx context.Context, view *observe.View, crd *unstructured.Unstructured, versions ...string) observe.Answer {
	if !view.RealNodes && kube.ConvertsInPod(crd) {
		return observe.Exclude("its conversion webhook is in a pod, and no image runs on simulated nodes")
	}
	var answers []observe.Answer
	for _, version := range versions {
		kind := schema.GroupVersionKind{Group: kube.Text(crd.Object, "spec", "group"), Version: version, Kind: kube.Text(crd.Object, "spec", "names", "kind")}
		objects, err := view.API.List(ctx, kind, "", "")
		if err != nil {
			answers = append(answers, observe.Of(err, fmt.Sprintf("%s cannot be read as %s", crd.GetName(), version)))
		}
		written := make([]observe.Answer, len(objects))
		await.Each(ctx, objects, func(n int, u unstructured.Unstructured) {
			o := &observe.Object{Ref: history.RefOf(&u), Version: version}
			if _, err := view.API.Annotate(ctx, o, "dry run", observe.DryRun); !refusal.Is(err, refusal.NotFound) { // It was deleted after the list.
				written[n] = observe.Of(err, fmt.Sprintf("%s cannot be written as %s", o.Ref, version))
			}
		})
		answers = append(answers, written...)
	}
	if len(answers) == 0 {
		return observe.Answer{}
	}
	answer := observe.Worst(answers...)
	if answer.Has(refusal.Denied, refusal.Invalid) {
		answer.Excuse = "it was refused before the upgrade too"
	}
	return answer
}

// stored compares the release with the cluster, whose API server will have refused a CRD that drops a stored version.
func stored(view *observe.View, live, release *unstructured.Unstructured) observe.Answer {
	versions, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	const remedy = "write every object again, and then remove the version from the CRD's status.storedVersions"
	for _, version := range versions {
		if !slices.Contains(versionsOf(release, "name"), version) {
			return observe.Because(observe.Refused, refusal.FieldCause(refusal.Invalid, "status.storedVersions[]"),
				"This release of %s drops %s, in which objects may still be stored. Keep it for one more release, in which you %s.",
				live.GetName(), version, remedy)
		}
		if version != storageVersion(live) {
			view.Warn(fmt.Sprintf("objects of %s may still be stored as %s: before a release drops that, %s", live.GetName(), version, remedy))
		}
	}
	return observe.Accept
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

func storageVersion(crd *unstructured.Unstructured) string {
	return strings.Join(versionsOf(crd, "storage"), "")
}

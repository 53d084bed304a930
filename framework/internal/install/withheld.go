package install

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/gitops"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

const noPods = "no image runs on simulated nodes"

func isDefinition(u *unstructured.Unstructured) bool {
	return u != nil && (u.GetKind() == "CustomResourceDefinition" || u.GetKind() == "APIService")
}

func definitionsAmong(objects []manifest.Object) (found []*unstructured.Unstructured) {
	for _, object := range objects {
		if isDefinition(object.Unstructured) {
			found = append(found, object.Unstructured)
		}
	}
	return found
}

func (in *Installation) trackedDefinitions() (found []*unstructured.Unstructured) {
	for _, o := range in.Objects {
		if isDefinition(o.Manifest) {
			found = append(found, o.Manifest)
		}
	}
	return found
}

// whyWithheld says why an object is not put on this cluster, or is "". It has a cause unless it is a limit.
func (in *Installation) whyWithheld(
	ctx context.Context, e input.Entry, u *unstructured.Unstructured, definitions []*unstructured.Unstructured,
) (string, *refusal.Cause) {
	if class := in.undefinedClass(ctx, e, u); class != "" {
		cause := refusal.About(refusal.Missing, class).Saying("nothing that was resolved defines the " + class)
		cause.Remedy = "Give its manifest with -f, ahead of --gitops."
		return "not installed: " + cause.Message, &cause
	}
	group := u.GroupVersionKind().Group
	var own []*unstructured.Unstructured
	for _, definition := range definitions {
		if !manifest.BuiltIn(group) && kube.Text(definition.Object, "spec", "group") == group {
			own = append(own, definition)
		}
	}
	switch {
	case e.GitOps != "" && gitops.Instructs(manifest.Object{Unstructured: u}):
		return "not installed: skewwalk itself applies what Flux or Argo CD would", nil
	case e.GitOps != "" && !manifest.BuiltIn(group) && len(own) == 0 && in.Server.LacksGroup(ctx, u.GroupVersionKind()):
		reason := "nothing that was resolved defines the API group " + group
		return "not installed: " + reason, new(refusal.About(refusal.NoAPIGroup, group).Saying(reason))
	case group == "cert-manager.io" && len(own) == 0 && in.servesWebhooks() && in.Server.LacksGroup(ctx, u.GroupVersionKind()):
		return "not installed: cert-manager is not, and skewwalk makes the webhooks' certificates itself", nil
	case !in.Status.RealNodes && e.First.Operator != nil && e.First.Operator.OLMCallsItsPodsFor(group):
		return "not installed: OLM sends it to a webhook in a pod, and " + noPods, nil
	case !in.Status.RealNodes:
		return whyNeedsPods(u, own), nil
	}
	return "", nil
}

// undefinedClass names a class that a GitOps folder's workload needs, and that neither the cluster nor an entry has.
// Operators and distributions create such classes, so that is no fault of the checkout.
func (in *Installation) undefinedClass(ctx context.Context, e input.Entry, u *unstructured.Unstructured) string {
	template := history.RefOf(u).TemplatePath()
	if e.GitOps == "" || template == nil {
		return ""
	}
	field := func(name string) string { return kube.Text(u.Object, append(template, "spec", name)...) }
	for _, class := range []history.Ref{
		{Group: "node.k8s.io", Kind: "RuntimeClass", Name: field("runtimeClassName")},
		{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: field("priorityClassName")},
	} {
		if class.Name == "" {
			continue
		}
		isIt := func(o manifest.Object) bool { return o.GetKind() == class.Kind && o.GetName() == class.Name }
		defines := func(e input.Entry) bool { return slices.ContainsFunc(e.First.Objects, isIt) }
		if _, err := in.Server.Get(ctx, class, "v1"); apierrors.IsNotFound(err) && !slices.ContainsFunc(in.Entries, defines) {
			return class.Kind + " " + class.Name
		}
	}
	return ""
}

// whyNeedsPods is for objects whose backend would never answer where nodes are
// simulated, and would fail other objects' requests.
func whyNeedsPods(u *unstructured.Unstructured, definitions []*unstructured.Unstructured) string {
	id := history.RefOf(u)
	if servedFromPod(u) {
		return "not installed: it is served from a pod, and " + noPods
	}
	if id.Group == "admissionregistration.k8s.io" && slices.ContainsFunc(kube.Items(u.Object, "webhooks"), kube.ServedFromPod) {
		return "not installed: its webhook is not on this machine's loopback, and " + noPods
	}
	for _, definition := range definitions {
		if servedFromPod(definition) {
			return fmt.Sprintf("not installed: APIService %s serves it, and %s", definition.GetName(), noPods)
		}
		if kube.Text(definition.Object, "spec", "names", "kind") == id.Kind && needsConversion(definition, u.GroupVersionKind().Version) {
			return "not installed: its version needs a conversion webhook, and " + noPods
		}
	}
	return ""
}

func servedFromPod(u *unstructured.Unstructured) bool {
	return history.RefOf(u).Is("apiregistration.k8s.io", "APIService") && kube.Has(u.Object, "spec", "service", "name")
}

func needsConversion(crd *unstructured.Unstructured, version string) bool {
	return kube.ConvertsInPod(crd) && slices.ContainsFunc(kube.Items(crd.Object, "spec", "versions"), func(v map[string]any) bool {
		return v["name"] == version && v["storage"] != true
	})
}

// whyNeverReady says why an object's readiness cannot be judged.
func (in *Installation) whyNeverReady(o *Object) string {
	switch {
	case o.Manifest == nil:
	case o.Origin != nil && o.Origin.Unhealthy != "":
		return "it was not ready in the source: " + o.Origin.Unhealthy
	case o.TemplatePath() != nil && len(kube.Items(o.Manifest.Object, append(o.TemplatePath(), "spec", "schedulingGates")...)) > 0:
		return "its pods wait for something to remove their scheduling gates"
	case o.Group == olmGroup && in.Plan.Addons["olm"] != "":
	case o.Custom() && !in.Status.RealNodes && !in.runsControllers():
		return "only its operator can make it ready, and " + noPods
	}
	return ""
}

func (in *Installation) runsControllers() bool {
	return slices.ContainsFunc(in.Entries, func(e input.Entry) bool { return e.Exec != "" })
}

func (in *Installation) servesWebhooks() bool {
	return slices.ContainsFunc(in.Entries, func(e input.Entry) bool { return len(e.Serves) > 0 })
}

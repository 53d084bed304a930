package install

import (
	"fmt"
	"net"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/gitops"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

const noPods = "no image runs on simulated nodes"

// definitions returns the CRDs and APIServices that are tracked, and those among more.
func (in *Installation) definitions(more []manifest.Object) []*unstructured.Unstructured {
	var found []*unstructured.Unstructured
	add := func(u *unstructured.Unstructured) {
		if u != nil && (u.GetKind() == "CustomResourceDefinition" || u.GetKind() == "APIService") {
			found = append(found, u)
		}
	}
	for _, object := range more {
		add(object.Unstructured)
	}
	for _, o := range in.Objects {
		add(o.Manifest)
	}
	return found
}

// whyWithheld says why an object is not put on this cluster, or is "".
func (in *Installation) whyWithheld(e input.Entry, u *unstructured.Unstructured, definitions []*unstructured.Unstructured) string {
	group := u.GroupVersionKind().Group
	var own []*unstructured.Unstructured
	for _, definition := range definitions {
		if isCustom(group) && kube.Text(definition.Object, "spec", "group") == group {
			own = append(own, definition)
		}
	}
	switch {
	case e.GitOps != "" && gitops.Instructs(manifest.Object{Unstructured: u}):
		return "not installed: skewwalk itself applies what Flux or Argo CD would"
	case e.GitOps != "" && isCustom(group) && len(own) == 0 && in.Server.lacksGroup(u.GroupVersionKind()):
		return "not installed: nothing that was resolved defines the API group " + group
	case group == "cert-manager.io" && len(own) == 0 && in.servesWebhooks() && in.Server.lacksGroup(u.GroupVersionKind()):
		return "not installed: cert-manager is not, and skewwalk makes the webhooks' certificates itself"
	case !in.Status.RealNodes:
		return whyNeedsPods(u, own)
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
	if id.Group == "admissionregistration.k8s.io" && slices.ContainsFunc(kube.Items(u.Object, "webhooks"), unreachable) {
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

func unreachable(webhook map[string]any) bool {
	target, err := url.Parse(kube.Text(webhook, "clientConfig", "url"))
	return err != nil || (target.Hostname() != "localhost" && !net.ParseIP(target.Hostname()).IsLoopback())
}

// ConvertsInPod reports whether a CRD has a conversion webhook that is not on this machine's loopback.
func ConvertsInPod(crd *unstructured.Unstructured) bool {
	return kube.Text(crd.Object, "spec", "conversion", "strategy") == "Webhook" && slices.ContainsFunc(webhooksOf(crd), unreachable)
}

func needsConversion(crd *unstructured.Unstructured, version string) bool {
	return ConvertsInPod(crd) && slices.ContainsFunc(kube.Items(crd.Object, "spec", "versions"), func(v map[string]any) bool {
		return v["name"] == version && v["storage"] != true
	})
}

// WhyNeverReady says why an object's readiness cannot be judged.
func (in *Installation) WhyNeverReady(o *Object) string {
	switch {
	case o.Manifest == nil:
	case o.Origin != nil && o.Origin.Unhealthy != "":
		return "it was not ready in the source: " + o.Origin.Unhealthy
	case o.TemplatePath() != nil && len(kube.Items(o.Manifest.Object, append(o.TemplatePath(), "spec", "schedulingGates")...)) > 0:
		return "its pods wait for something to remove their scheduling gates"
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

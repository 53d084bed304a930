package install

import (
	"fmt"
	"net"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/internal/kube"
)

var builtInGroups = func() map[string]bool {
	groups := map[string]bool{"apiregistration.k8s.io": true, "apiextensions.k8s.io": true}
	for kind := range scheme.Scheme.AllKnownTypes() {
		groups[kind.Group] = true
	}
	return groups
}()

const noPods = "no image runs on simulated nodes"

// whyWithheld says why an object cannot be installed where nodes are simulated.
// Its backend would never answer, and it would fail other objects' requests.
func (in *Installation) whyWithheld(u *unstructured.Unstructured) string {
	id := history.RefOf(u)
	if in.Status.RealNodes {
		return ""
	}
	if id.Is("apiregistration.k8s.io", "APIService") && kube.Has(u.Object, "spec", "service", "name") {
		return "not installed: it is served from a pod, and " + noPods
	}
	if id.Group == "admissionregistration.k8s.io" && slices.ContainsFunc(kube.Items(u.Object, "webhooks"), unreachable) {
		return "not installed: its webhook is not on this machine's loopback, and " + noPods
	}
	if !isCustom(id.Group) {
		return ""
	}
	for _, other := range in.Objects {
		if other.Manifest == nil || other.Custom() || kube.Text(other.Manifest.Object, "spec", "group") != id.Group {
			continue
		}
		if other.Kind == "APIService" && other.Withheld != "" {
			return fmt.Sprintf("not installed: %s serves it, and %s", other.Ref, noPods)
		}
		if kube.Text(other.Manifest.Object, "spec", "names", "kind") == id.Kind && needsConversion(other.Manifest, u.GroupVersionKind().Version) {
			return "not installed: its version needs a conversion webhook, and " + noPods
		}
	}
	return ""
}

func unreachable(webhook map[string]any) bool {
	target, err := url.Parse(kube.Text(webhook, "clientConfig", "url"))
	return err != nil || (target.Hostname() != "localhost" && !net.ParseIP(target.Hostname()).IsLoopback())
}

func needsConversion(crd *unstructured.Unstructured, version string) bool {
	return kube.Text(crd.Object, "spec", "conversion", "strategy") == "Webhook" &&
		slices.ContainsFunc(kube.Items(crd.Object, "spec", "versions"), func(v map[string]any) bool { return v["name"] == version && v["storage"] != true })
}

// WhyNeverReady says why readiness cannot be judged where nodes are simulated.
func (in *Installation) WhyNeverReady(o *Object) string {
	switch {
	case in.Status.RealNodes || o.Manifest == nil:
		return ""
	case o.Custom() && !slices.ContainsFunc(in.Entries, func(e input.Entry) bool { return e.Exec != "" }):
		return "only its operator can make it ready, and " + noPods
	case o.Is("", "PersistentVolumeClaim") || usesClaims(o):
		return "it needs a volume, and simulated nodes have none"
	}
	return ""
}

func usesClaims(o *Object) bool {
	path := o.TemplatePath()
	return path != nil && (len(kube.Items(o.Manifest.Object, "spec", "volumeClaimTemplates")) > 0 ||
		slices.ContainsFunc(kube.Items(o.Manifest.Object, append(path, "spec", "volumes")...), func(volume map[string]any) bool {
			return kube.Has(volume, "persistentVolumeClaim") || kube.Has(volume, "ephemeral")
		}))
}

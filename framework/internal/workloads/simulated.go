package workloads

import (
	"fmt"
	"net"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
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
func (s *Session) whyWithheld(u *unstructured.Unstructured) string {
	id := identityOf(u)
	if s.status.RealNodes {
		return ""
	}
	if id.is("apiregistration.k8s.io", "APIService") && has(u.Object, "spec", "service", "name") {
		return "not installed: it is served from a pod, and " + noPods
	}
	if id.Group == "admissionregistration.k8s.io" && slices.ContainsFunc(items(u.Object, "webhooks"), unreachable) {
		return "not installed: its webhook is not on this machine's loopback, and " + noPods
	}
	if !id.custom() {
		return ""
	}
	for _, other := range s.Objects {
		if other.manifest == nil || other.custom() || text(other.manifest.Object, "spec", "group") != id.Group {
			continue
		}
		if other.Kind == "APIService" && other.Withheld != "" {
			return fmt.Sprintf("not installed: %s serves it, and %s", other.identity, noPods)
		}
		if text(other.manifest.Object, "spec", "names", "kind") == id.Kind && needsConversion(other.manifest, u.GroupVersionKind().Version) {
			return "not installed: its version needs a conversion webhook, and " + noPods
		}
	}
	return ""
}

func unreachable(webhook map[string]any) bool {
	target, err := url.Parse(text(webhook, "clientConfig", "url"))
	return err != nil || (target.Hostname() != "localhost" && !net.ParseIP(target.Hostname()).IsLoopback())
}

func needsConversion(crd *unstructured.Unstructured, version string) bool {
	return text(crd.Object, "spec", "conversion", "strategy") == "Webhook" &&
		slices.ContainsFunc(items(crd.Object, "spec", "versions"), func(v map[string]any) bool { return v["name"] == version && v["storage"] != true })
}

// whyNeverReady says why readiness cannot be judged where nodes are simulated.
func (s *Session) whyNeverReady(o *object) string {
	switch {
	case s.status.RealNodes || o.manifest == nil:
		return ""
	case o.custom() && !slices.ContainsFunc(s.inputs.entries, func(e entry) bool { return e.Exec != "" }):
		return "only its operator can make it ready, and " + noPods
	case o.is("", "PersistentVolumeClaim") || usesClaims(o):
		return "it needs a volume, and simulated nodes have none"
	}
	return ""
}

func usesClaims(o *object) bool {
	path := o.templatePath()
	return path != nil && (len(items(o.manifest.Object, "spec", "volumeClaimTemplates")) > 0 ||
		slices.ContainsFunc(items(o.manifest.Object, append(path, "spec", "volumes")...), func(volume map[string]any) bool {
			return has(volume, "persistentVolumeClaim") || has(volume, "ephemeral")
		}))
}

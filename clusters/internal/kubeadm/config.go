// Package kubeadm renders the files that kubeadm and the kubelet read on a
// node, for any release. It does no I/O.
package kubeadm

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

// Repository holds the images that are wrapped from a release's binaries.
const Repository = "skewwalk.local"

// OldestMinor is the first release for which kind uses systemd's cgroups.
const OldestMinor = 24

const (
	v1beta3 = "kubeadm.k8s.io/v1beta3"
	v1beta4 = "kubeadm.k8s.io/v1beta4"
	// firstV1beta4Minor is where kind, too, moves to the newer format.
	firstV1beta4Minor = 36
)

// Image names a component's image at a release.
func Image(component skew.Component, v skew.Version) string {
	return fmt.Sprintf("%s/%s:%s", Repository, component, v.Tag())
}

// Config is one node's configuration, as kind generated it and the user's
// patches changed it. Its schema depends on the release, so it stays untyped.
type Config struct {
	Generated string
	NodeName  string
	// ControlPlaneIP makes a node that kind took for a worker a control plane.
	ControlPlaneIP string
	PatchesDir     string
	// EtcdImage and DNSImage are already on the nodes, as REPOSITORY/NAME:TAG.
	EtcdImage, DNSImage string
	// ProxyGates go here, because kube-proxy reads them only from its file.
	ProxyGates map[string]bool
}

// Render returns the configuration in the form that a release's kubeadm reads.
func (c Config) Render(v skew.Version) (string, error) {
	var rendered []string
	for _, text := range regexp.MustCompile(`(?m)^---\s*$`).Split(c.Generated, -1) {
		var doc document
		if err := yaml.Unmarshal([]byte(text), &doc.Object); err != nil {
			return "", fmt.Errorf("reading kind's kubeadm configuration: %w", err)
		}
		if doc.Object == nil {
			continue
		}
		c.adjust(&doc, v)
		if doc.GetAPIVersion() == v1beta3 && v.Minor >= firstV1beta4Minor {
			doc.toV1beta4()
		}
		if doc.err != nil {
			return "", fmt.Errorf("changing the %s: %w", doc.GetKind(), doc.err)
		}
		encoded, err := yaml.Marshal(doc.Object)
		if err != nil {
			return "", err
		}
		rendered = append(rendered, string(encoded))
	}
	return strings.Join(rendered, "---\n"), nil
}

func (c Config) adjust(doc *document, v skew.Version) {
	switch doc.GetKind() {
	case "ClusterConfiguration":
		doc.set(v.Tag(), "kubernetesVersion")
		doc.set(Repository, "imageRepository")
		doc.setImage(c.EtcdImage, "etcd", "local")
		doc.setImage(c.DNSImage, "dns")
	case "JoinConfiguration":
		if c.ControlPlaneIP != "" {
			doc.set(c.ControlPlaneIP, "controlPlane", "localAPIEndpoint", "advertiseAddress")
		}
		fallthrough
	case "InitConfiguration":
		doc.set(c.NodeName, "nodeRegistration", "name")
		doc.set(c.PatchesDir, "patches", "directory")
	case "KubeProxyConfiguration":
		for gate, on := range c.ProxyGates {
			doc.set(on, "featureGates", gate)
		}
	}
}

// document keeps the first error of its edits.
type document struct {
	unstructured.Unstructured
	err error
}

func (d *document) set(value any, path ...string) {
	if d.err == nil {
		d.err = unstructured.SetNestedField(d.Object, value, path...)
	}
}

func (d *document) setImage(image string, path ...string) {
	d.set(image[:strings.LastIndex(image, "/")], append(path, "imageRepository")...)
	d.set(image[strings.LastIndex(image, ":")+1:], append(path, "imageTag")...)
}

// toV1beta4 turns each map of flags into the list that v1beta4 has in its place.
func (d *document) toV1beta4() {
	d.SetAPIVersion(v1beta4)
	unstructured.RemoveNestedField(d.Object, "apiServer", "timeoutForControlPlane")
	unstructured.RemoveNestedField(d.Object, "discovery", "timeout")
	for _, path := range [][]string{
		{"apiServer", "extraArgs"}, {"controllerManager", "extraArgs"}, {"scheduler", "extraArgs"},
		{"etcd", "local", "extraArgs"}, {"nodeRegistration", "kubeletExtraArgs"},
	} {
		flags, found, _ := unstructured.NestedMap(d.Object, path...)
		if !found {
			continue
		}
		list := []any{}
		for _, name := range slices.Sorted(maps.Keys(flags)) {
			list = append(list, map[string]any{"name": name, "value": flags[name]})
		}
		d.set(list, path...)
	}
}

package bundle

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/internal/charttest"
)

const valid = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: caches.example.com},
  spec: {versions: [{name: v1, served: true}]}}
---
{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: a}, spec: {replaces: a,
  installModes: [{type: OwnNamespace, supported: true}], customresourcedefinitions: {owned: [{name: caches.example.com, version: v1}]},
  install: {spec: {deployments: [{name: operator}]}},
  webhookdefinitions: [{generateName: w, type: ValidatingAdmissionWebhook, deploymentName: operator, rules: [{apiGroups: [example.com]}]}]}}`

func read(t *testing.T, old, replacement string) (*Bundle, error) {
	dir := charttest.Files{"manifests/all.yaml": strings.Replace(valid, old, replacement, 1)}.Write(t)
	b, _, err := Read(t.Context(), dir, Options{Namespace: Namespace})
	return b, err
}

func TestWhatOLMWouldNotInstallIsRefused(t *testing.T) {
	for _, c := range []struct{ old, replacement, says string }{
		{"", "", "<nil>"},
		{"deployments:", "deployment:", "nothing in spec.install.spec.deployments"},
		{"supported: true", "supported: false", "supports none"},
		{"version: v1}", "version: v2}", "does not serve"},
		{"deploymentName: operator", "deploymentName: other", `no Deployment "other"`},
		{"[example.com]", "['*']", "all API groups"},
		{"ValidatingAdmissionWebhook", "ConversionWebhook", "only AllNamespaces"},
		{"webhookdefinitions: [", "webhookdefinitions: [{generateName: w, deploymentName: operator}, ", "the same generateName"},
	} {
		if _, err := read(t, c.old, c.replacement); !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("with %s: %v", c.replacement, err)
		}
	}
}

func TestAnUpgradeMustKeepTheInstallMode(t *testing.T) {
	own, ownErr := read(t, "", "")
	all, allErr := read(t, "OwnNamespace", "AllNamespaces")
	if ownErr != nil || allErr != nil {
		t.Fatal(ownErr, allErr)
	}
	if same, other := own.Follows(own), all.Follows(own); same != nil || !strings.Contains(fmt.Sprint(other), "install mode OwnNamespace") {
		t.Errorf("got %v and %v", same, other)
	}
}

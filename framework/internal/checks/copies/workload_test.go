package copies

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/install"
	"github.com/skewwalk/skewwalk/internal/kube"
)

func decode(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), u); err != nil {
		t.Fatal(err)
	}
	return u
}

func TestACopySharesNoVolumePortOrLabel(t *testing.T) {
	live := decode(t, `
{apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 3, selector: {matchLabels: {app: db}}, volumeClaimTemplates: [{metadata: {name: data}}],
 template: {metadata: {labels: {app: db}}, spec: {volumes: [{name: shared, persistentVolumeClaim: {claimName: c}}],
  containers: [{name: main, ports: [{containerPort: 1, hostPort: 1}]}]}}}}`)
	c := Of(&install.Object{Ref: history.Ref{Group: "apps", Kind: "StatefulSet", Namespace: "default", Name: "db"}}, live, "run")
	written, _ := yaml.Marshal(c.Object)
	for _, shared := range []string{"app: db", "hostPort", "Claim", "replicas: 3"} {
		if strings.Contains(string(written), shared) {
			t.Errorf("the copy holds %q:\n%s", shared, written)
		}
	}
	if len(kube.Items(c.Pod, "volumes")) != 2 || !kube.Has(live.Object, "spec", "volumeClaimTemplates") {
		t.Errorf("the copy lacks a volume, or the original was changed:\n%s", written)
	}
}

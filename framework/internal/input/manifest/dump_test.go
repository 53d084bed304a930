package manifest

import (
	"reflect"
	"strings"
	"testing"
)

func mustRead(t *testing.T, items string) []Object {
	t.Helper()
	objects, err := read("kind: List\nitems:" + items)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestUndump(t *testing.T) {
	const owned = "uid: u, ownerReferences: [{controller: true, apiVersion: "
	kept, leftOut := Undump(mustRead(t, `
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, uid: u, annotations: {deployment.kubernetes.io/revision: "7"}}, status: {}}
- {apiVersion: v1, kind: Pod, metadata: {name: pod, labels: {pod-template-hash: h}, `+owned+`apps/v1, kind: ReplicaSet, name: web-h}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: orphan, `+owned+`batch/v1, kind: Job, name: gone}]}, spec: {nodeName: old}}
- {apiVersion: x.io/v1, kind: Database, metadata: {name: db, uid: u, finalizers: [x.io/backup]}}
- {apiVersion: v1, kind: Secret, metadata: {name: db, `+owned+`x.io/v1, kind: Database, name: db}]}}
- {apiVersion: v1, kind: Service, metadata: {name: kubernetes, uid: u}}
- {apiVersion: v1, kind: Service, metadata: {name: web, uid: u}, spec: {clusterIP: 10.0.0.7, selector: {a: b}, ports: [{nodePort: 30007}]}}
- {apiVersion: v1, kind: Endpoints, metadata: {name: web, uid: u}}
- {apiVersion: v1, kind: Service, metadata: {name: headless, uid: u}, spec: {clusterIP: None}}
- {apiVersion: v1, kind: Endpoints, metadata: {name: headless, uid: u}}
- {apiVersion: v1, kind: Service, metadata: {name: written}, spec: {clusterIP: 10.0.0.8}}`))
	want := mustRead(t, `
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}
- {apiVersion: v1, kind: Pod, metadata: {name: orphan}, spec: {}}
- {apiVersion: x.io/v1, kind: Database, metadata: {name: db}}
- {apiVersion: v1, kind: Secret, metadata: {name: db}}
- {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {a: b}, ports: [{}]}}
- {apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None}}
- {apiVersion: v1, kind: Endpoints, metadata: {name: headless}}
- {apiVersion: v1, kind: Service, metadata: {name: written}, spec: {clusterIP: 10.0.0.8}}`)
	if got := strings.ReplaceAll(summary(leftOut), "@f", ""); got != "pod:4 kubernetes:8 web:10" {
		t.Fatalf("left out: %s", got)
	}
	for n := range want {
		if !reflect.DeepEqual(kept[n].Object, want[n].Object) {
			t.Errorf("got %v, want %v", kept[n].Object, want[n].Object)
		}
	}
}

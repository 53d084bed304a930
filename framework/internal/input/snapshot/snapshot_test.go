package snapshot

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
	"github.com/skewwalk/skewwalk/internal/kube"
)

func objects(t *testing.T, text string) []manifest.Object {
	t.Helper()
	read, err := manifest.Decode("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func written(t *testing.T) (dir, file string) {
	t.Helper()
	f, _, err := createFolder(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := f.writerOf("configmaps")
	for _, o := range objects(t, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "shop"},
		"data": {"on": "yes", "n": "1e3", "text": " two\n  lines \n\n", "bell": "\u0007", "time": "2026-01-01", "{{": "}}"}}`) {
		err = w.write(o.Unstructured)
	}
	if err := errors.Join(err, w.flush(), f.writeIndex(&Index{Format: Format, Version: "v1.33.4-eks-1"})); err != nil {
		t.Fatal(err)
	}
	return f.dir, filepath.Join(f.dir, "namespaces", "shop", "configmaps.yaml")
}

func TestOnlyAWholeFolderIsRead(t *testing.T) {
	same := func(text string) string { return text }
	half := func(text string) string { return text[:strings.LastIndex(text[:len(text)*2/3], "\n")+1] }
	for name, c := range map[string]struct {
		index   bool
		edit    func(string) string
		refused bool
	}{
		"as written":          {false, same, false},
		"with Windows' lines": {false, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }, false},
		"a changed value":     {false, func(text string) string { return strings.Replace(text, "1e3", "1e4", 1) }, true},
		"half a file":         {false, half, true},
		"a missing file":      {false, nil, true},
		"half an index":       {true, half, true},
		"no index":            {true, nil, true},
		"a later format":      {true, func(text string) string { return strings.Replace(text, "format: 1", "format: 2", 1) }, true},
	} {
		dir, path := written(t)
		if c.index {
			path = filepath.Join(dir, indexFile)
		}
		text, err := os.ReadFile(path)
		if err = errors.Join(err, os.Remove(path)); c.edit != nil && err == nil {
			err = os.WriteFile(path, []byte(c.edit(string(text))), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		s, err := Read(dir)
		if c.refused && (err == nil || !strings.Contains(err.Error(), path)) || !c.refused && (err != nil || s.Release.String() != "1.33.4") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnInterruptedSnapshotLeavesNothing(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("continue") {
			interrupt()
			<-r.Context().Done()
		}
		w.Header().Set("Content-Type", "application/json")
		answer, known := map[string]string{
			"/api":    `{"versions": ["v1"]}`,
			"/api/v1": `{"groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod", "namespaced": true, "verbs": ["list"]}]}`,
			"/api/v1/pods": `{"apiVersion": "v1", "kind": "PodList", "metadata": {"continue": "next"},
				"items": [{"metadata": {"namespace": "a", "name": "p"}}, {"metadata": {"namespace": "b", "name": "p"}}]}`,
		}[r.URL.Path]
		if !known {
			answer = `{"apiVersion": "v1", "kind": "List", "items": []}`
		}
		_, _ = io.WriteString(w, answer)
	}))
	defer server.Close()
	out := filepath.Join(t.TempDir(), "out")
	_, err := Take(ctx, Request{Config: &rest.Config{Host: server.URL}, Out: out, Secrets: &secrets.Set{}})
	if _, statErr := os.Stat(out); !errors.Is(err, context.Canceled) || statErr == nil {
		t.Errorf("it ended with %v, and its folder with %v", err, statErr)
	}
}

func TestAHelmReleaseGivesItsVersionsAndNoValue(t *testing.T) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	err := json.NewEncoder(zipped).Encode(map[string]string{"manifest": "apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: nightly}\n---\n" +
		"apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: correct-horse}\n---\nkind: [not, closed\n"})
	if err := errors.Join(err, zipped.Close()); err != nil {
		t.Fatal(err)
	}
	twice := base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString(packed.Bytes())))
	read := objects(t, `
{apiVersion: v1, kind: Secret, metadata: {name: r, namespace: shop, labels: {owner: helm, status: deployed}, annotations: {backup: `+twice+`}}, data: {release: `+twice+`}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly, namespace: shop, annotations: {note: it is correct-horse}}}`)
	taking := &taker{Request: Request{Secrets: &secrets.Set{}}, released: map[manifest.Identity]string{}}
	taking.learnRelease(read[0].Unstructured)
	taking.annotateRelease(read[1].Unstructured)
	if diff := cmp.Diff("batch/v1beta1 by helm", read[1].GetAnnotations()[WrittenThrough]); diff != "" {
		t.Error(diff)
	}
	for _, o := range read {
		removeSecrets(o.Unstructured)
		secrets.NewReplacer(taking.Secrets, false).Replace(o.Unstructured, false)
		if regexp.MustCompile("correct-horse|" + regexp.QuoteMeta(twice)).MatchString(fmt.Sprint(o.Object)) {
			t.Errorf("%v", o.Object)
		}
	}
}

func TestALargeClusterIsFoldedWithoutBlockingItsDrains(t *testing.T) {
	s := &Snapshot{Objects: objects(t, `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop, uid: d}, spec: {replicas: 40, template: {metadata: {labels: {app: web}}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-1, namespace: shop, uid: r, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: d, controller: true}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop, uid: b},
 spec: {minAvailable: 39, selector: {matchLabels: {app: web}}}, status: {expectedPods: 40, desiredHealthy: 39}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: w, uid: w}, webhooks: [{clientConfig: {url: "https://127.0.0.1:1"}}]}`)}
	for n := range 30 {
		name := fmt.Sprint("node-", n)
		s.Nodes = append(s.Nodes, Node{
			Name: name, Kubelet: "v1.30.3", Labels: map[string]string{corev1.LabelHostname: name, "id": fmt.Sprint(n), "zone": fmt.Sprint(n % 2)},
			Capacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")},
		})
	}
	c, err := s.Copy(Options{MostNodes: 100})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(len(c.Workers), c.Workers[0].Capacity.Cpu(), c.Objects, kube.Number(c.Objects[0].Object, "spec", "replicas"),
		kube.Number(c.Objects[1].Object, "spec", "minAvailable"), c.Left, c.NotRestorable)
	const want = "6 16 [Deployment shop/web PodDisruptionBudget shop/web] 3 2 1 map[the copy calls no webhook:[ValidatingWebhookConfiguration w]]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if c.OldKubelets(skew.MustParse("1.33.4")) != "" || !strings.Contains(c.OldKubelets(skew.MustParse("1.34.3")), "node-0 (1.30.3)") {
		t.Error("kubelets of 1.30 may run under 1.33, and not under 1.34")
	}
}

func TestAPoolIsFullByTheSourcesOwnNumbers(t *testing.T) {
	const pod = `---
{apiVersion: v1, kind: Pod, metadata: {name: p%d, namespace: shop, ownerReferences: [{kind: ReplicaSet, name: r, uid: r, controller: true}]},
 spec: {nodeName: n%[1]d, containers: [{name: a, resources: {requests: {cpu: %s}}}]}}
`
	for cpu, want := range map[string]int{"1": 0, "1100m": 1} {
		s, text := &Snapshot{}, ""
		for n := range 10 {
			text += fmt.Sprintf(pod, n, cpu)
			s.Nodes = append(s.Nodes, Node{Name: fmt.Sprint("n", n), Capacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}})
		}
		s.Objects = objects(t, text)
		if c, err := s.Copy(Options{MostNodes: 100}); err != nil || len(c.NoRoom) != want {
			t.Errorf("with pods of %s: %+v, %v", cpu, c, err)
		}
	}
}

// The folder is as 6d66532 wrote it, less most gates and the files of what every cluster has.
func TestAReleasedSnapshotOpensWhole(t *testing.T) {
	s, err := Read("testdata/6d66532")
	if err != nil {
		t.Fatal(err)
	}
	c, err := s.Copy(Options{MostNodes: 100})
	if err != nil {
		t.Fatal(err)
	}
	var restored []string
	for _, o := range c.Objects {
		restored = append(restored, o.GetKind()+"/"+o.GetName())
	}
	got := fmt.Sprint(s.Release, restored, c.Left, len(c.Workers), s.FeatureGates)
	if want := "1.34.3 [Namespace/shop Secret/db Deployment/web] 1 2 map[BtreeWatchCache:true]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

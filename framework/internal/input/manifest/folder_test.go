package manifest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type files map[string]string

// enter makes a folder of the files the working one, so that sources are short.
func (f files) enter(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range f {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAFolderAsPeopleKeepIt(t *testing.T) {
	files{
		"a.yaml": a, "sub/deep/B.YML": b, "c.json": jsonConfigMap("c"), "empty.yaml": "",
		"README.md": "# Example\n" + a, "a.yaml~": a, "._a.yaml": "\x00\x05", ".git/x.yaml": a, "logo.png": "\x89PNG\x00",
		"values.yaml": "replicas: 2", "Chart.yaml": "apiVersion: v2\nname: x", "settings.json": "// tasks\n{\n\"kind\": 1,}",
		"kind.yaml": "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4", "kustomization.yaml": "resources: [a.yaml]",
	}.enter(t)
	if err := errors.Join(os.Symlink("..", "sub/loop"), os.Symlink("a.yaml", "z.yaml")); err != nil {
		t.Fatal(err)
	}
	objects, err := ReadPath(".")
	if want := "a@a.yaml:1 c@c.json:1 b@sub/deep/B.YML:1"; err != nil || summary(objects) != want {
		t.Errorf("got %q, %v; want %q", summary(objects), err, want)
	}
	for _, path := range []string{"values.yaml", "empty.yaml", "absent.yaml"} {
		if _, err := ReadPath(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("naming %s gave %v", path, err)
		}
	}
}

func TestAFolderDropsNoManifestSilently(t *testing.T) {
	for want, f := range map[string]files{
		"x.yaml:1: the object has no kind":       {"x.yaml": strings.Replace(b, "kind", "Kind", 1)},
		"x.yaml:1: the object has no apiVersion": {"x.yaml": "kind: Pod\nmetadata: {name: x}"},
		"x.yaml:6: this is not a Kubernetes":     {"x.yaml": b + "---\ndata: {}"},
		"x.json:1: invalid JSON":                 {"x.json": jsonConfigMap("b")[:30]},
		"x.yaml.txt looks like a manifest":       {"x.yaml.txt": utf16LE("# saved by Notepad\r\n" + b)},
		"as -k prod":                             {"prod/kustomization.yaml": "namePrefix: x-\nresources: [../a.yaml]"},
		"as -k far":                              {"far/kustomization.yaml": "resources: [../../base]"},
		"as --helm shop":                         {"shop/Chart.yaml": "name: shop", "shop/templates/b.yaml": b},
	} {
		f["a.yaml"] = a
		f.enter(t)
		if _, err := ReadPath("."); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	files{"README.md": "hello"}.enter(t)
	if _, err := ReadPath("."); !errors.Is(err, ErrNoObjects) {
		t.Errorf("a folder with no manifest gave %v", err)
	}
}

func TestKustomize(t *testing.T) {
	files{
		"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": utf16LE(a),
		"prod/kustomization.yaml": "namespace: prod\nnamePrefix: x-\nresources: [../base]",
	}.enter(t)
	objects, err := Load(t.Context(), "prod")
	if err != nil || summary(objects) != "x-a@base/a.yaml:1" || objects[0].GetNamespace() != "prod" {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestKustomizeRefuses(t *testing.T) {
	const listed = "resources: [x.yaml]\n"
	const generator = "secretGenerator:\n- name: s\n  "
	for name, c := range map[string]struct{ kustomization, file, want string }{
		"a syntax error": {listed, a + "---\n" + secret + "  x: *" + password, "x.yaml:11: invalid YAML"},
		"an alias bomb":  {listed, secret + aliasBomb(), "aliases expand"},
		"a missing file": {"resources: [absent.yaml]", "", "absent.yaml"},
		"no name":        {listed, "apiVersion: v1\nkind: Secret\nstringData: {x: " + password + "}", "missing metadata.name"},
		"a bad literal":  {generator + "literals: [" + password + "]", "", "KEY=VALUE"},
		"a bad env file": {generator + "envs: [x.yaml]", "a=" + password + "\xff", "x.yaml"},
		"a bad patch":    {listed + "patches:\n- patch: 'stringData: {x: " + password + "}'", a, "kustomize ."},
		"a wrong type":   {listed, "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {x: !!int " + password + "}", "x.yaml"},
	} {
		files{"kustomization.yaml": c.kustomization, "x.yaml": c.file}.enter(t)
		if _, err := Kustomize("."); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), password) {
			t.Errorf("%s: got %v, want %q and no secret", name, err, c.want)
		}
	}
}

// objects reads words such as "apps/v1:Deployment:namespace", all named x.
func objects(t *testing.T, words string) []Object {
	t.Helper()
	text := ""
	for word := range strings.FieldsSeq(words) {
		parts := strings.Split(word+":", ":")
		text += fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x, namespace: %q}}\n---\n", parts[0], parts[1], parts[2])
	}
	found, err := read(text)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestSort(t *testing.T) {
	list := objects(t, `admissionregistration.k8s.io/v1:MutatingWebhookConfiguration gateway.networking.k8s.io/v1:Gateway
		serving.knative.dev/v1:Service v1:Pod batch/v1:Job apps/v1:Deployment v1:Secret v1:ConfigMap rbac.authorization.k8s.io/v1:Role
		v1:ServiceAccount apiextensions.k8s.io/v1:CustomResourceDefinition v1:Namespace`)
	Sort(list)
	got := ""
	for _, object := range list {
		got += object.GetKind() + " "
	}
	const want = "Namespace CustomResourceDefinition ServiceAccount Role ConfigMap Secret Deployment Job " +
		"Gateway Service Pod MutatingWebhookConfiguration "
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestGeneratedNamesDifferAndRepeat(t *testing.T) {
	found, err := read(strings.Repeat("{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-}}\n---\n", 2) + a)
	Names{}.Assign(found)
	if err != nil || summary(found) != "migrate-00001@f:1 migrate-00002@f:3 a@f:5" {
		t.Errorf("got %q, %v", summary(found), err)
	}
}

func TestCheckDuplicates(t *testing.T) {
	for words, duplicate := range map[string]bool{
		"v1:Pod v1:Pod:default":                     true,
		"batch/v1:CronJob batch/v1beta1:CronJob":    true,
		"v1:PersistentVolume:a v1:PersistentVolume": true,
		"v1:Pod:a v1:Pod:b":                         false,
		"v1:Service serving.knative.dev/v1:Service": false,
	} {
		err := CheckDuplicates(objects(t, words))
		if (err != nil) != duplicate || duplicate && (!strings.HasPrefix(err.Error(), "f:3: ") || !strings.HasSuffix(err.Error(), "f:1")) {
			t.Errorf("%s: got %v", words, err)
		}
	}
}

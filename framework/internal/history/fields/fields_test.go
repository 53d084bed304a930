package fields

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/history"
)

func decode(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), u); err != nil {
		t.Fatal(err)
	}
	return u
}

func TestOnlyWhatTheUserSetCanChange(t *testing.T) {
	const (
		pod     = "{apiVersion: v1, kind: Pod, "
		role    = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, "
		hook    = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, webhooks: [{name: w, clientConfig: "
		service = "{apiVersion: v1, kind: Service, spec: "
	)
	for name, c := range map[string]struct {
		manifest, after string
		want            []string
	}{
		"a new default": {pod + "spec: {containers: [{name: main}]}}", pod + "spec: {dnsPolicy: Default, containers: [{name: main}]}}", nil},
		"a sidecar": {pod + "spec: {containers: [{name: main, image: a}]}}",
			pod + "spec: {containers: [{name: sidecar, image: b}, {name: main, image: a}]}}", nil},
		"another annotation":          {pod + "metadata: {annotations: {a: b}}}", pod + "metadata: {annotations: {a: b, c: d}}}", nil},
		"a changed label":             {pod + "metadata: {labels: {a: b}}}", pod + "metadata: {labels: {a: c}}}", []string{"metadata.labels.a"}},
		"a lost field":                {pod + "spec: {hostname: h}}", pod + "spec: {}}", []string{"spec.hostname"}},
		"one more verb":               {role + "rules: [{verbs: [get]}]}", role + "rules: [{verbs: [get, delete]}]}", []string{"len(rules[0].verbs)"}},
		"a rule where there was none": {role + "rules: []}", role + "rules: [{verbs: [get]}]}", []string{"len(rules)"}},
		"a narrower selector":         {service + "{selector: {a: b}}}", service + "{selector: {a: b, c: d}}}", []string{"len(spec.selector)"}},
		"an injected CA bundle":       {hook + "{caBundle: Cg==}}]}", hook + "{caBundle: YWJj}}]}", nil},
	} {
		selection := Select(decode(t, c.manifest))
		values := func(text string) Values {
			return Values{Selection: selection, Fields: selection.Of(decode(t, text), nil)}
		}
		changes, _ := Compare(values(c.manifest), values(c.after), nil)
		var got []string
		for _, change := range changes {
			got = append(got, change.Path)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestASecretIsComparedWithoutItsValues(t *testing.T) {
	selection := Select(decode(t, "{apiVersion: v1, kind: Secret, stringData: {pin: '12'}}"))
	values := func(pin string, key Key) Values {
		return Values{Selection: selection, Fields: selection.Of(decode(t, "{apiVersion: v1, kind: Secret, data: {pin: "+pin+"}}"), key)}
	}
	key := Key("key")
	changes, uncompared := Compare(values("MTI=", key), values("MTM=", key), key)
	if diff := cmp.Diff([]history.Change{{Path: "data.pin", Before: Hidden, After: Hidden}}, changes); diff != "" || uncompared {
		t.Error(diff, uncompared)
	}
	if changes, uncompared = Compare(values("MTI=", key), values("MTI=", key), key); len(changes) > 0 || uncompared {
		t.Errorf("the same value: %v, %t", changes, uncompared)
	}
	if changes, uncompared = Compare(values("MTI=", nil), values("MTM=", key), key); len(changes) > 0 || !uncompared {
		t.Errorf("without an earlier digest: %v, %t", changes, uncompared)
	}
}

package versions

import (
	"errors"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/observe/observetest"
)

const (
	crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, served: true, storage: true}, {name: v2, served: true}]},
  status: {storedVersions: [v1]}}`
	widget = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}`
	usable = "CustomResourceDefinition/widgets.example.com is read and written in each version"
)

func TestWhatAnEntrysUpgradeDoesToItsCustomResources(t *testing.T) {
	upgrade, denied := skew.Step{Kind: skew.StepAddons, Entry: "widgets"}, observetest.Refusing("annotate", "Widget", observetest.ErrDenied)
	for name, c := range map[string]struct {
		before, after func(string, *unstructured.Unstructured) error
		want          []string
	}{
		"nothing":             {},
		"it is refused":       {after: denied, want: []string{"failed " + usable}},
		"it always was":       {before: denied, after: denied},
		"it cannot be listed": {after: observetest.Refusing("list", "Widget", apierrors.NewInternalError(errors.New("no"))), want: []string{"failed " + usable}},
		"no answer":           {after: observetest.Refusing("list", "Widget", observetest.ErrTimeout), want: []string{"unchecked " + usable}},
	} {
		t.Run(name, func(t *testing.T) {
			w := observetest.NewWalk(t, crd, widget)
			w.Admit, w.View.Next = c.before, &upgrade
			w.Expect(t, Check{BeforeUpgrade: true}, observetest.APIServer)
			w.Admit, w.View.Next = c.after, nil
			w.Expect(t, Check{}, upgrade, c.want...)
		})
	}
}

func TestAReleaseMustKeepItsStoredVersions(t *testing.T) {
	w := observetest.NewWalk(t, crd)
	w.View.Objects[0].Manifest = observetest.Decode(t, strings.Replace(crd, "name: v1", "name: v3", 1))
	w.Expect(t, Check{}, skew.Step{Entry: "widgets"}, "failed CustomResourceDefinition/widgets.example.com keeps its stored versions")
}

func TestWhatANewSchemaDoesToObjectsThatAreInNoManifest(t *testing.T) {
	withSpec := func(spec string) *unstructured.Unstructured {
		return observetest.Decode(t, strings.Replace(crd, "storage: true", "storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, "+spec+"}}}}", 1))
	}
	const size, bucket, spare = "size: {type: integer}", "bucket: {type: string}", "spare: {type: string}"
	const all, narrower = "properties: {" + size + ", " + bucket + ", " + spare + "}", "changed schema CustomResourceDefinition/widgets.example.com"
	for spec, want := range map[string][]string{
		all: nil, strings.Replace(all, size, size+", more: {type: string}", 1): nil, "x-kubernetes-preserve-unknown-fields: true": nil,
		"properties: {" + size + ", " + spare + "}":               {"failed Widget/a keeps its fields: Widget a loses spec.bucket"},
		"properties: {" + size + ", " + bucket + "}":              {narrower},
		"required: [spare], " + all:                               {narrower},
		strings.Replace(all, "integer", "integer, maximum: 3", 1): {narrower},
	} {
		w, upgrade := observetest.NewWalk(t, crd), skew.Step{Kind: skew.StepAddons, Entry: "widgets"}
		w.Stored = []*unstructured.Unstructured{withSpec(all), observetest.Decode(t, strings.Replace(widget, "}}", "}, spec: {size: 5, bucket: b}}", 1))}
		w.View.Next = &upgrade
		w.Expect(t, Check{BeforeUpgrade: true}, observetest.Baseline)
		w.Stored[0], w.View.Next = withSpec(spec), nil
		w.Expect(t, Check{}, upgrade, want...)
	}
}

func TestWhichSchemasAreNarrower(t *testing.T) {
	for _, c := range []struct{ before, now, how string }{
		{"{type: integer}", "{type: number}", ""},
		{"{type: number}", "{type: integer}", "has another type"},
		{"{type: integer}", "{type: integer, minimum: 0}", "has a higher minimum"},
		{"{minimum: 0}", "{minimum: 0, exclusiveMinimum: true}", "has a higher minimum"},
		{"{minimum: 1}", "{minimum: 0, exclusiveMinimum: true}", ""},
		{"{type: string}", "{type: string, minLength: 0}", ""},
		{"{type: string}", "{type: string, format: date}", "has another format"},
		{"{format: int32}", "{format: int64}", ""},
		{"{type: object}", "{type: object, maxProperties: 2}", "has a lower limit"},
		{"{type: object}", "{type: object, oneOf: [{required: [a]}]}", "has a new condition"},
		{"{oneOf: [{required: [a]}]}", "{oneOf: [{required: [a]}]}", ""},
		{"{type: array}", "{type: array, x-kubernetes-list-type: set}", "may no longer hold duplicates"},
		{"{type: array}", "{type: array, x-kubernetes-list-type: atomic}", ""},
		{"{x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a]}", "{x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [b, a]}", ""},
		{"{nullable: true}", "{}", "may no longer be null"},
		{"{additionalProperties: {type: string}}", "{properties: {a: {type: string}}}", "no longer keeps unknown fields"},
		{"{required: [a], properties: {a: {default: 1}}}", "{required: [a], properties: {a: {}}}", "is now required"},
	} {
		var before, now apiextensionsv1.JSONSchemaProps
		if err := errors.Join(yaml.Unmarshal([]byte(c.before), &before), yaml.Unmarshal([]byte(c.now), &now)); err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, found := range narrowings("spec", &before, &now) {
			got += found.how
		}
		if got != c.how {
			t.Errorf("%s to %s: got %q, want %q", c.before, c.now, got, c.how)
		}
	}
}

package versions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// earlier is a CRD and its objects before an entry's upgrade. Afterwards the server prunes them as it reads them.
type earlier struct {
	Spec    apiextensionsv1.CustomResourceDefinitionSpec
	Objects []unstructured.Unstructured
}

// resources asks about every object of a CRD, whoever made it.
func (c Check) resources(
	ctx context.Context, view *observe.View, crd *unstructured.Unstructured, of *observe.Object, tracked map[history.Ref]*observe.Object,
) []observe.Observation {
	var typed apiextensionsv1.CustomResourceDefinition
	if runtime.DefaultUnstructuredConverter.FromUnstructured(crd.Object, &typed) != nil || !view.RealNodes && kube.ConvertsInPod(crd) {
		return nil // "is read and written in each version" says why.
	}
	now, q := earlier{Spec: typed.Spec}, of.Question("keeps the fields of its objects")
	objects, err := view.API.List(ctx, schema.GroupVersionKind{Group: typed.Spec.Group, Version: storageVersion(crd), Kind: typed.Spec.Names.Kind}, "", "")
	now.Objects = slices.DeleteFunc(objects, func(u unstructured.Unstructured) bool { return strings.HasPrefix(u.GetNamespace(), "skewwalk-") })
	if !c.BeforeUpgrade {
		var before earlier
		if stored := view.Baseline.Record(q.BaselineKey()).Stored; stored == nil || json.Unmarshal([]byte(stored.Fields["json"]), &before) != nil {
			return nil // The upgrade has brought this CRD.
		}
		return append(compareWith(before, now.Spec, of, tracked), restores(ctx, view.API, now.Objects, tracked, false)...)
	}
	if answer := observe.Of(err, ""); answer.State == observe.Unanswered {
		return []observe.Observation{{Question: q, Answer: answer}}
	}
	text, _ := json.Marshal(&now) // It has come from JSON.
	answer := observe.Answer{State: observe.Accepted, Stored: &observe.Stored{Fields: fields.Fields{"json": string(text)}}}
	return append(restores(ctx, view.API, now.Objects, tracked, true), observe.Observation{Question: q, Answer: answer, Reference: true})
}

// titled gives an object that is in nobody's manifests a title.
func titled(objects []unstructured.Unstructured, tracked map[history.Ref]*observe.Object) (all []*observe.Object) {
	for _, u := range objects {
		all = append(all, cmp.Or(tracked[history.RefOf(&u)], &observe.Object{Ref: history.RefOf(&u)}))
	}
	observe.AssignTitles(all)
	return all
}

// restores shows what an update hides, since a server lets an object keep a value that it would now refuse.
func restores(ctx context.Context, api observe.API, objects []unstructured.Unstructured, tracked map[history.Ref]*observe.Object, reference bool) []observe.Observation {
	all, observed := titled(objects, tracked), make([]observe.Observation, len(objects))
	await.Each(ctx, all, func(n int, o *observe.Object) {
		if tracked[o.Ref] == nil { // The check of changes asks for the others.
			observed[n] = observe.Observation{
				Question: observe.Question{Suite: report.SuiteChanges, Subject: o.Title, Name: o.Title + " could be restored", Want: observe.SameAnswer},
				Answer:   copies.Restore(ctx, api, &objects[n], "The object"), Compared: &observe.Compared{Kind: observe.Restore}, Reference: reference,
			}
		}
	})
	return observed
}

func compareWith(before earlier, now apiextensionsv1.CustomResourceDefinitionSpec, of *observe.Object, tracked map[history.Ref]*observe.Object) (
	observed []observe.Observation,
) {
	if reflect.DeepEqual(before.Spec.Versions, now.Versions) {
		return nil
	}
	shown := map[string]bool{}
	for n, o := range titled(before.Objects, tracked) {
		kept := observe.Observation{Question: o.Question("keeps its fields"), Answer: observe.Accept}
		if lost := pruned(&before.Objects[n], now); len(lost) > 0 {
			kept.Answer = observe.Answer{State: observe.Refused, Message: fmt.Sprintf("%s loses %s, which the new schema lacks.", o.Ref, textutil.Sentence(lost, 10))}
			for _, path := range lost {
				path, _ = kube.GeneralPath(path)
				cause := refusal.Named(refusal.Other, of.Name+" prunes "+path).Saying(fmt.Sprintf("It loses %s, which the new schema of %s lacks.", path, now.Names.Kind))
				cause.Remedy = "Keep the field in the schema until no object has it."
				kept.Causes, shown[path] = append(kept.Causes, cause), true
			}
		}
		observed = append(observed, kept)
	}
	for _, version := range before.Spec.Versions {
		found := slices.DeleteFunc(narrowings("", schemaOf(before.Spec, version.Name), schemaOf(now, version.Name)), func(n narrowing) bool { return shown[n.path] })
		var lines []string
		isServed := func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return v.Name == version.Name && v.Served
		}
		if version.Served && !slices.ContainsFunc(now.Versions, isServed) {
			found, lines = nil, []string{"it is no longer served"}
		}
		for _, n := range found {
			lines = append(lines, n.path+" "+n.how)
		}
		if len(lines) == 0 {
			continue
		}
		q := observe.Question{Suite: report.SuiteChanges, Subject: of.Title, Name: of.Title + " takes what it took as " + version.Name}
		message := fmt.Sprintf("Its schema for %s is narrower: %s.", version.Name, textutil.Sentence(lines, 10))
		observed = append(observed, observe.ChangeOf(observe.Schema, q, refusal.Named(refusal.Other, of.Name+message).Saying(message)))
	}
	return observed
}

func schemaOf(spec apiextensionsv1.CustomResourceDefinitionSpec, name string) *apiextensionsv1.JSONSchemaProps {
	for _, version := range spec.Versions {
		if version.Name == name && version.Schema != nil && !spec.PreserveUnknownFields {
			return version.Schema.OpenAPIV3Schema
		}
	}
	return nil
}

// pruned lists what the server drops of an object as it reads it or, with no webhook to convert it, as it next stores it.
// An operator writes the status anew.
func pruned(stored *unstructured.Unstructured, spec apiextensionsv1.CustomResourceDefinitionSpec) (paths []string) {
	content := stored.DeepCopy().Object
	delete(content, "status")
	for _, version := range spec.Versions {
		unconverted := version.Storage && (spec.Conversion == nil || spec.Conversion.Strategy == apiextensionsv1.NoneConverter)
		written, internal := schemaOf(spec, version.Name), &apiextensions.JSONSchemaProps{}
		if written == nil || version.Name != stored.GroupVersionKind().Version && !unconverted ||
			apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(written, internal, nil) != nil {
			continue
		}
		if structural, err := structuralschema.NewStructural(internal); err == nil { // The server prunes by no other.
			paths = append(paths, pruning.PruneWithOptions(content, structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
		}
	}
	return paths
}

package input

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/openshift/library-go/pkg/legacyapi/legacygroupification"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/kube"
)

func (r *entryReader) readTemplates(ctx context.Context) error {
	given := map[string]string{}
	for _, assignment := range r.Plan.Templates.Parameters {
		name, value, found := strings.Cut(assignment, "=")
		if given[name] = value; !found {
			return errors.New("--template-param needs a name, an equals sign and a value")
		}
	}
	unused := maps.Clone(given)
	for _, path := range r.Plan.Templates.Files {
		objects, err := manifest.Load(ctx, r.shortPath(path))
		if err != nil {
			return err
		}
		for _, o := range objects {
			template, err := r.templateOf(o, given)
			if err == nil && slices.ContainsFunc(r.Templates, func(t addon.Template) bool { return t.Name == template.Name }) {
				err = fmt.Errorf("another Template is named %s too", template.Name)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", o.Source, err)
			}
			r.Templates = append(r.Templates, template)
			maps.DeleteFunc(unused, func(name, _ string) bool { _, used := template.Parameters[name]; return used })
		}
	}
	if len(unused) > 0 {
		return fmt.Errorf("--template-param: no Template has the parameter %s", slices.Min(slices.Collect(maps.Keys(unused))))
	}
	r.Specs, r.Catalog = forEachTemplate(r.Specs, r.Templates), forEachTemplate(r.Catalog, r.Templates) // Further walks select again.
	return nil
}

// forEachTemplate gives each Template specs of its own, so that one's failure hides no other's.
func forEachTemplate(specs []catalog.Spec, templates []addon.Template) (all []catalog.Spec) {
	for _, spec := range specs {
		if len(templates) == 0 || !slices.Contains(spec.Labels, addon.LabelOwnTemplates) {
			all = append(all, spec)
			continue
		}
		lead := strings.TrimSuffix(spec.Name, addon.AnyTemplate)
		for _, template := range templates {
			spec.Name = lead + template.Name
			all = append(all, spec)
		}
	}
	return all
}

// parametersOf generates what the broker would, because only a value that skewwalk knows can be hidden.
func (r *entryReader) parametersOf(o manifest.Object, given map[string]string) (map[string]string, error) {
	values := map[string]string{}
	for _, parameter := range kube.Items(o.Object, "parameters") {
		name, value := kube.Text(parameter, "name"), kube.Text(parameter, "value")
		r.Secrets.LearnSetting(name, value)
		if own, isGiven := given[name]; isGiven {
			values[name], value = own, own
		}
		switch {
		case value != "":
		case parameter["generate"] == "expression":
			generated, err := addon.NewGenerator().GenerateValue(kube.Text(parameter, "from"))
			if err != nil {
				return nil, fmt.Errorf("the parameter %s cannot be generated: %w", name, err)
			}
			values[name] = fmt.Sprint(generated)
			r.Secrets.Add(values[name])
		case parameter["required"] == true:
			return nil, fmt.Errorf("the parameter %s is required: give it a value with --template-param", name)
		}
	}
	return values, nil
}

func (r *entryReader) templateOf(o manifest.Object, given map[string]string) (template addon.Template, err error) {
	if o.GetKind() != "Template" {
		return template, errors.New("this is not a Template")
	}
	if template.Name = o.GetName(); template.Name == "" {
		return template, errors.New("this Template has no name")
	}
	if template.Parameters, err = r.parametersOf(o, given); err != nil {
		return template, err
	}
	if r.Plan.StartsCluster() { // OpenShift's own roles have names that no CRD takes, and would grant nothing here.
		items, _ := o.Object["objects"].([]any)
		o.Object["objects"] = slices.DeleteFunc(items, func(item any) bool {
			object, _ := item.(map[string]any)
			return groupedKind(object).Group == "authorization.openshift.io"
		})
	}
	for _, object := range kube.Items(o.Object, "objects") {
		kind := groupedKind(object)
		isOpenShifts := strings.HasSuffix(kind.Group, ".openshift.io") && kind.Kind != "Route"
		if isOpenShifts && r.Plan.StartsCluster() {
			template.OpenShiftKinds = append(template.OpenShiftKinds, kind)
		}
		isTriggered := kube.Has(object, "metadata", "annotations", addon.ImageTriggers)
		template.NeedsOpenShift = template.NeedsOpenShift || r.Plan.StartsCluster() && (isOpenShifts || isTriggered)
	}
	o.SetAPIVersion("template.openshift.io/v1")
	o.SetNamespace("")
	template.Object, err = json.Marshal(o.Object)
	return template, err
}

// groupedKind gives OpenShift's kinds, which once had no group, the one that they have now.
func groupedKind(object map[string]any) schema.GroupVersionKind {
	kind := schema.FromAPIVersionAndKind(kube.Text(object, "apiVersion"), kube.Text(object, "kind"))
	legacygroupification.OAPIToGroupifiedGVK(&kind)
	return kind
}

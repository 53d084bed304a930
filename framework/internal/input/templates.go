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

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/kube"
)

func (r *entryReader) readTemplates(ctx context.Context) error {
	var given chart.Values
	for _, assignments := range r.Plan.Templates.Set {
		if err := given.SetString(assignments); err != nil {
			return fmt.Errorf("--template-param: %w", err)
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
			if err != nil {
				return fmt.Errorf("%s: %w", o.Source, err)
			}
			r.Templates = append(r.Templates, template)
			maps.DeleteFunc(unused, func(name string, _ any) bool { _, used := template.Parameters[name]; return used })
		}
	}
	if len(unused) > 0 {
		return fmt.Errorf("--template-param: no Template has the parameter %s", slices.Min(slices.Collect(maps.Keys(unused))))
	}
	return nil
}

func (r *entryReader) templateOf(o manifest.Object, given chart.Values) (template addon.Template, err error) {
	if o.GetKind() != "Template" {
		return template, errors.New("this is not a Template")
	}
	template.Parameters = map[string]string{}
	for _, parameter := range kube.Items(o.Object, "parameters") {
		name, value := kube.Text(parameter, "name"), kube.Text(parameter, "value")
		r.Secrets.LearnSetting(name, value)
		if own, isGiven := given[name]; isGiven {
			template.Parameters[name] = fmt.Sprint(own)
		} else if parameter["required"] == true && value+kube.Text(parameter, "generate") == "" {
			return template, fmt.Errorf("the parameter %s is required: give it with --template-param %[1]s=VALUE", name)
		}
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

package gitops

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

type applicationSetSpec struct {
	GoTemplate        bool
	GoTemplateOptions []string
	Generators        []generator
	Template          map[string]any
	TemplatePatch     string
}

// parameters is what a generator gives the template for one Application.
type parameters map[string]any

func (r *resolver) resolveApplicationSet(ctx context.Context, t *task) error {
	spec, err := specOf[applicationSetSpec](t.Object)
	if err != nil {
		return err
	}
	var applications []manifest.Object
	for _, g := range spec.Generators {
		sets, err := r.generate(ctx, spec, g, nil)
		if isUnresolved(err) {
			r.skip(t.String(), t.Source, err)
		} else if err != nil {
			return err
		}
		for _, set := range sets {
			application, err := spec.application(g, set)
			if err != nil && strings.Contains(err.Error(), `function "slugify" not defined`) {
				return skipf("its template calls slugify, which skewwalk does not have")
			}
			if err != nil {
				return fmt.Errorf("its template: %w", err)
			}
			application.SetGroupVersionKind(applicationKind.WithVersion("v1alpha1"))
			application.SetNamespace(t.GetNamespace())
			applications = append(applications, manifest.Object{Unstructured: application, Source: t.Source})
		}
	}
	if err := manifest.CheckDuplicates(applications); err != nil {
		return err
	}
	return r.add(t.unit(), applications)
}

func (s applicationSetSpec) application(g generator, set parameters) (*unstructured.Unstructured, error) {
	text, err := json.Marshal(s.Template)
	own := g.template()
	if err == nil && kube.Has(own, "spec", "source", "helm", "valuesObject") { // It is taken whole.
		text, err = jsonpatch.MergePatch(text, []byte(`{"spec": {"source": {"helm": {"valuesObject": null}}}}`))
	}
	if err == nil && own != nil {
		patch, _ := json.Marshal(own) // It has come from JSON.
		text, err = jsonpatch.MergePatch(text, patch)
	}
	if err == nil {
		text, err = s.renderJSON(text, set)
	}
	if err == nil && s.TemplatePatch != "" {
		text, err = s.patch(text, set)
	}
	application := &unstructured.Unstructured{}
	if err == nil {
		err = json.Unmarshal(text, &application.Object)
	}
	return application, err
}

func (s applicationSetSpec) patch(application []byte, set parameters) ([]byte, error) {
	rendered, err := s.render(s.TemplatePatch, set)
	if err != nil || strings.TrimSpace(rendered) == "" {
		return application, err
	}
	patch, err := kubeyaml.YAMLToJSON([]byte(rendered))
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(application, patch)
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// renderJSON renders each string, keys too, on its own, so that no parameter can change the structure.
func (s applicationSetSpec) renderJSON(text []byte, set parameters) ([]byte, error) {
	var failure error
	text = jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		var plain string
		_ = json.Unmarshal(quoted, &plain) // It comes from json.Marshal.
		rendered, err := s.render(plain, set)
		if err != nil {
			failure = err
		}
		quoted, _ = json.Marshal(rendered)
		return quoted
	})
	return text, failure
}

var placeholder = regexp.MustCompile(`\{\{.*?\}\}`)

func (s applicationSetSpec) render(text string, set parameters) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if !s.GoTemplate {
		flat := set.flat()
		return placeholder.ReplaceAllStringFunc(text, func(tag string) string {
			value, known := flat[strings.TrimSpace(tag[2:len(tag)-2])]
			if !known {
				return tag
			}
			return value
		}), nil
	}
	parsed, err := template.New("").Funcs(templateFunctions).Parse(text)
	if err != nil {
		return "", err
	}
	if slices.Contains(s.GoTemplateOptions, "missingkey=error") {
		parsed.Option("missingkey=error")
	}
	var rendered bytes.Buffer
	err = parsed.Execute(&rendered, map[string]any(set)) // Functions such as dig take no other type.
	return rendered.String(), err
}

// flat is the parameters as templates without goTemplate name them, such as "cluster.name".
func (p parameters) flat() map[string]string {
	flat := map[string]string{}
	var add func(name string, value any)
	add = func(name string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				add(strings.TrimPrefix(name+"."+key, "."), child)
			}
		case []any:
			for n, child := range value {
				add(fmt.Sprintf("%s.%d", name, n), child)
			}
		default:
			flat[name] = fmt.Sprint(value)
		}
	}
	add("", map[string]any(p))
	return flat
}

var notInName = regexp.MustCompile(`[^a-z0-9.-]`)

func normalize(name string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-.")
}

// templateFunctions is Argo CD's. Like it, we give a template neither the environment nor the network.
var templateFunctions = func() template.FuncMap {
	functions := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	functions["normalize"] = normalize
	functions["toYaml"] = func(value any) (string, error) {
		text, err := kubeyaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	fromYAML := func(text string) (value any, err error) {
		err = kubeyaml.Unmarshal([]byte(text), &value)
		return value, err
	}
	functions["fromYaml"], functions["fromYamlArray"] = fromYAML, fromYAML
	return functions
}()

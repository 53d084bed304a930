package gitops

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// variables is a Kustomization's postBuild.
type variables struct {
	values map[string]string
	// lacking says which of their sources is not there, if any, and unreadable why each of some variables cannot be read.
	lacking    error
	unreadable map[string]error
	always     bool
	// unset, if set, is told of each variable that has no value.
	unset func(name string)
}

func (r *resolver) variablesOf(k manifest.Object, spec kustomizationSpec) (variables, error) {
	v := variables{always: spec.PostBuild.SubstituteStrategy == "Always", unreadable: map[string]error{}}
	for _, ref := range spec.PostBuild.SubstituteFrom {
		id := ref.identity("", k)
		switch source, err := r.find(id); {
		case err == nil:
			v.set(dataOf(source))
		case errors.Is(err, errLater):
			return v, err
		case r.encrypted[id] != nil:
			for name := range r.encrypted[id] {
				v.unreadable[name] = err
			}
		case !ref.Optional:
			v.lacking = err
		default: // The real cluster may have it.
			v.unset = func(name string) {
				r.note(fmt.Sprintf("%s: ${%s} is blank or has its default, since the optional %s %s is not in this checkout",
					k, name, ref.Kind, ref.Name))
			}
		}
	}
	v.set(spec.PostBuild.Substitute)
	return v, nil
}

func (v *variables) set(values map[string]string) {
	v.values = merged(v.values, values)
	maps.DeleteFunc(v.unreadable, func(name string, _ error) bool { _, isSet := values[name]; return isSet })
}

func (v variables) applyTo(o manifest.Object) bool {
	const optOut = "kustomize.toolkit.fluxcd.io/substitute"
	return (len(v.values)+len(v.unreadable) > 0 || v.lacking != nil || v.unset != nil || v.always) &&
		o.GetLabels()[optOut] != "disabled" && o.GetAnnotations()[optOut] != "disabled"
}

// expand refuses a text that uses a variable which cannot be read, even if it has a default.
func (v variables) expand(text string) (string, error) {
	var unreadable error
	expanded, err := envsubst.Eval(text, func(name string) (string, bool) {
		value, known := v.values[name]
		if why := v.unreadable[name]; why != nil || !known && v.lacking != nil {
			unreadable = fmt.Errorf("for ${%s} %w", name, cmp.Or(why, v.lacking))
		} else if !known && v.unset != nil {
			v.unset(name)
		}
		return strings.ReplaceAll(value, "\n", ""), true
	})
	switch {
	case unreadable != nil:
		return "", unreadable
	case len(v.values)+len(v.unreadable) == 0 && v.lacking == nil && !v.always: // Without a variable, Flux substitutes nothing.
		return text, nil
	case err != nil:
		return "", fmt.Errorf("substituting variables: %w", err)
	}
	return expanded, nil
}

func (v variables) substitute(o manifest.Object) (manifest.Object, error) {
	if !v.applyTo(o) {
		return o, nil
	}
	before, err := kubeyaml.Marshal(o.Object)
	if err != nil {
		return o, err
	}
	after, err := v.expand(string(before))
	if err != nil || after == string(before) {
		return o, err
	}
	objects, err := manifest.Decode("after substitution", []byte(after))
	if err != nil || len(objects) != 1 {
		return o, errors.New("with its variables substituted it is no longer one object in YAML")
	}
	return manifest.Object{Unstructured: objects[0].Unstructured, Source: o.Source}, nil
}

// inSpec returns a copy in whose spec each text is expanded, or else left as it is.
func (v variables) inSpec(o manifest.Object) manifest.Object {
	if !v.applyTo(o) {
		return o
	}
	o.Unstructured = o.DeepCopy()
	o.Object["spec"] = v.inValue(o.Object["spec"])
	return o
}

func (v variables) inValue(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			value[key] = v.inValue(child)
		}
	case []any:
		for n, child := range value {
			value[n] = v.inValue(child)
		}
	case string:
		if expanded, err := v.expand(value); err == nil {
			return expanded
		}
	}
	return value
}

// appliedByItself gives a root Kustomization as the cluster has it after some reconciliations, each of which puts the last one's
// variables into it. One that cannot be read stays in a patch, and so skips only the objects that are patched.
func (r *resolver) appliedByItself(
	written manifest.Object, spec kustomizationSpec, v variables,
) (manifest.Object, kustomizationSpec, variables, error) {
	const reconciliations = 3
	if !v.applyTo(written) {
		return written, spec, v, nil
	}
	applied, own := written, spec
	for range reconciliations {
		earlier := v
		applied = earlier.inSpec(written)
		var err error
		if spec, err = specOf[kustomizationSpec](applied); err == nil {
			v, err = r.variablesOf(applied, spec)
		}
		if err != nil {
			return applied, spec, v, err
		}
		for name, value := range own.PostBuild.Substitute {
			if _, err := earlier.expand(value); isUnresolved(err) {
				v.unreadable[name] = errors.Unwrap(err)
			}
		}
	}
	// These are added after the substitution, which therefore cannot skip their objects.
	if _, err := v.expand(fmt.Sprint(own.CommonMetadata)); isUnresolved(err) {
		return applied, spec, v, err
	}
	return applied, spec, v, nil
}

// withKnownVariables puts into a Kustomization those of its variables that it or its folder defines.
func withKnownVariables(k manifest.Object, folder []manifest.Object) manifest.Object {
	if !strings.Contains(text(k, "spec", "path")+text(k, "spec", "sourceRef", "name"), "$") {
		return k
	}
	spec, _ := specOf[kustomizationSpec](k) // Resolving it reports a wrong type.
	v := variables{lacking: errLater}
	for _, ref := range spec.PostBuild.SubstituteFrom {
		n := slices.IndexFunc(folder, func(o manifest.Object) bool { return o.Identity() == ref.identity("", k) })
		if n >= 0 && !encrypted(folder[n]) {
			v.set(dataOf(folder[n]))
		}
	}
	v.set(spec.PostBuild.Substitute)
	return v.inSpec(k)
}

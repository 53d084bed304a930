package input

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/internal/addon"
)

// addonSpecs returns the add-ons to start: those that the user names, and the
// built-in ones that specs need. Under verify, only the former.
func addonSpecs(ctx context.Context, p plan.Plan, definitions []addon.Definition, needed []string) ([]addon.Spec, error) {
	sources := map[string]string{}
	var names, defects []string
	// Backwards, because an add-on requires only those defined before it.
	for _, d := range slices.Backward(definitions) {
		names, defects = append(names, d.Name), append(defects, d.Defects...)
		if _, named := p.Addons[d.Name]; p.StartsCluster() && (named || slices.Contains(needed, d.Name)) {
			sources[d.Name], needed = string(addon.Builtin), append(needed, d.Requires...)
		}
	}
	maps.Copy(sources, p.Addons)
	var found []addon.Spec
	var switchedOn []string
	for _, d := range definitions {
		source, wanted := sources[d.Name]
		if delete(sources, d.Name); !wanted {
			continue
		}
		spec, err := parseAddon(ctx, p, d.Name, source)
		if err != nil {
			return nil, fmt.Errorf("the add-on %s: %w", d.Name, err)
		}
		if d.Part != "" && (spec.Source != addon.Exec || !strings.HasPrefix(p.Addons[d.Requires[0]], string(addon.Exec)+":")) {
			return nil, fmt.Errorf("the add-on %s is a command beside that of %s: give both as exec:COMMAND", d.Name, d.Requires[0])
		}
		if spec.Source == addon.Builtin {
			spec.Defects = slices.DeleteFunc(slices.Clone(d.Defects), func(name string) bool { return !slices.Contains(p.Defects, name) })
		}
		found, switchedOn = append(found, spec), append(switchedOn, spec.Defects...)
	}
	for name := range sources {
		return nil, fmt.Errorf("unknown add-on %q: the add-ons are %s. A program of your own is --addon %[1]s=exec:COMMAND, or an install entry",
			name, strings.Join(names, ", "))
	}
	for _, defect := range p.Defects {
		if !slices.Contains(defects, defect) {
			return nil, fmt.Errorf("unknown defect %q: the defects are %s", defect, strings.Join(defects, ", "))
		} else if !slices.Contains(switchedOn, defect) {
			return nil, fmt.Errorf("the defect %s belongs to a built-in add-on that this run does not start", defect)
		}
	}
	return found, nil
}

func parseAddon(ctx context.Context, p plan.Plan, name, text string) (addon.Spec, error) {
	kind, argument, _ := strings.Cut(text, ":")
	spec := addon.Spec{Name: name, Source: addon.Source(kind), Argument: argument, Dir: p.WorkDir}
	switch takesArgument := spec.Source == addon.Exec || spec.Source == addon.Manifest; {
	case !p.StartsCluster() && spec.Source != addon.Existing:
		return spec, fmt.Errorf("verify installs no add-on: use %s=existing", name)
	case takesArgument != (strings.TrimSpace(argument) != ""), !takesArgument && spec.Source != addon.Builtin && spec.Source != addon.Existing:
		return spec, fmt.Errorf("unknown source %q: use builtin, exec:COMMAND, manifest:PATH_OR_URL or existing", text)
	case spec.Source != addon.Manifest:
		return spec, nil
	}
	objects, err := readManifest(ctx, p, argument)
	manifest.Sort(objects)
	for _, object := range objects {
		spec.Objects = append(spec.Objects, object.Unstructured)
	}
	return spec, err
}

func readManifest(ctx context.Context, p plan.Plan, where string) ([]manifest.Object, error) {
	if download.IsURL(where) {
		return manifest.Load(ctx, where)
	}
	return manifest.ReadPath(p.Path(where))
}

// probeNames lists the add-ons that have a probe.
func (f Fixtures) probeNames() []string {
	var names []string
	for _, d := range f.Addons {
		if d.NewProbe != nil {
			names = append(names, d.Name)
		}
	}
	return names
}

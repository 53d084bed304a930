package gitops

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// generator holds one sort, such as "list", and perhaps a "selector".
type generator map[string]json.RawMessage

func (g generator) sorts() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g)), func(key string) bool { return key == "selector" || string(g[key]) == "null" })
}

func (g generator) sort() string { return append(g.sorts(), "empty")[0] }

// template is the generator's own, which is laid over the set's.
func (g generator) template() map[string]any {
	var own struct{ Template map[string]any }
	_ = json.Unmarshal(g[g.sort()], &own) // generate has read it.
	dropBlanks(own.Template)
	return own.Template
}

// dropBlanks removes the fields that override nothing. Users write them because the CRD requires some.
func dropBlanks(fields map[string]any) {
	for key, value := range fields {
		if items, isList := value.([]any); value == nil || value == "" || value == false || isList && len(items) == 0 {
			delete(fields, key)
		} else if child, isMap := value.(map[string]any); isMap && key != "valuesObject" {
			dropBlanks(child)
		}
	}
}

type generatorOptions struct {
	Elements     []parameters
	ElementsYaml string

	RepoURL, Revision, PathParamPrefix string
	Directories, Files                 []pathRule

	Generators []generator
}

type pathRule struct {
	Path    string
	Exclude bool
}

// generate is given, for the second generator of a matrix, what the first has given.
func (r *resolver) generate(ctx context.Context, spec applicationSetSpec, g generator, first parameters) ([]parameters, error) {
	var options generatorOptions
	if sorts := g.sorts(); len(sorts) > 1 {
		return nil, skipf("one of its generators is both %s and %s: give each its own item", sorts[0], sorts[1])
	}
	if !slices.Contains([]string{"list", "git", "matrix"}, g.sort()) {
		return nil, skipf("skewwalk does not follow its %s generator", g.sort())
	}
	g, values, err := g.interpolated(spec, first)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(g[g.sort()], &options) != nil {
		return nil, fmt.Errorf("a field of its %s generator has the wrong type", g.sort())
	}
	var sets []parameters
	switch g.sort() {
	case "list":
		err = kubeyaml.Unmarshal([]byte(options.ElementsYaml), &sets)
		sets = append(options.Elements, sets...)
	case "git":
		sets, err = r.generateFromGit(ctx, spec, options)
		for n := 0; n < len(sets) && err == nil; n++ {
			err = spec.addValues(sets[n], first, values)
		}
	case "matrix":
		sets, err = r.generateMatrix(ctx, spec, options.Generators)
	}
	if err != nil || g["selector"] == nil {
		return sets, err
	}
	var written metav1.LabelSelector
	if err := json.Unmarshal(g["selector"], &written); err != nil {
		return nil, fmt.Errorf("its selector: %w", err)
	}
	return slices.DeleteFunc(sets, func(set parameters) bool { return !selectorMatches(written, set.flat()) }), nil
}

// selectorMatches takes any value, such as a URL, where Kubernetes' own takes only a label's.
func selectorMatches(selector metav1.LabelSelector, values map[string]string) bool {
	fails := func(r metav1.LabelSelectorRequirement) bool {
		value, has := values[r.Key]
		isIn := has && slices.Contains(r.Values, value)
		return !map[metav1.LabelSelectorOperator]bool{"In": isIn, "NotIn": !isIn, "Exists": has, "DoesNotExist": !has}[r.Operator]
	}
	return labels.SelectorFromValidatedSet(selector.MatchLabels).Matches(labels.Set(values)) && !slices.ContainsFunc(selector.MatchExpressions, fails)
}

// under merges deeply, and lets the other win.
func (p parameters) under(other parameters) parameters {
	both := chart.Values(p)
	both.Merge(other)
	return parameters(both)
}

// conflictWith returns a parameter that has another value in the other, or "".
func (p parameters) conflictWith(other parameters) string {
	own, others := p.flat(), other.flat()
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if value, has := others[name]; has && value != own[name] {
			return name
		}
	}
	return ""
}

// interpolated renders a generator with a matrix's first parameters. Its values wait for its own too.
func (g generator) interpolated(spec applicationSetSpec, first parameters) (_ generator, values map[string]string, err error) {
	var own struct{ Values map[string]string }
	if _ = json.Unmarshal(g[g.sort()], &own); first == nil { // The caller reports a wrong type.
		return g, own.Values, nil
	}
	text, _ := json.Marshal(g) // It has come from JSON.
	if text, err = jsonpatch.MergePatch(text, fmt.Appendf(nil, `{%q: {"values": null, "template": null}}`, g.sort())); err == nil {
		text, err = spec.renderJSON(text, first)
	}
	var rendered generator
	if err == nil {
		err = json.Unmarshal(text, &rendered)
	}
	return rendered, own.Values, err
}

func (s applicationSetSpec) addValues(set, first parameters, templates map[string]string) error {
	values := map[string]any{}
	for key, text := range templates {
		rendered, err := s.render(text, set.under(first))
		if values[key] = rendered; err != nil {
			return err
		}
	}
	if own, isMap := set["values"].(map[string]any); isMap && !s.GoTemplate { // There each key is a parameter of its own.
		maps.Copy(own, values)
	} else if len(values) > 0 {
		set["values"] = values
	}
	return nil
}

func (r *resolver) generateMatrix(ctx context.Context, spec applicationSetSpec, pair []generator) ([]parameters, error) {
	if len(pair) != 2 {
		return nil, fmt.Errorf("a matrix takes two generators, not %d", len(pair))
	}
	firsts, err := r.generate(ctx, spec, pair[0], nil)
	if err != nil {
		return nil, err
	}
	var sets []parameters
	for _, first := range firsts {
		seconds, err := r.generate(ctx, spec, pair[1], first)
		if err != nil {
			return nil, err
		}
		for _, set := range seconds {
			if name := set.conflictWith(first); name != "" && !spec.GoTemplate {
				return nil, fmt.Errorf("both generators of its matrix give %s, with different values, which Argo CD refuses", name)
			}
			sets = append(sets, set.under(first))
		}
		if len(sets) > MaxUnits {
			return nil, fmt.Errorf("its matrix gives over %d Applications", MaxUnits)
		}
	}
	return sets, nil
}

func (r *resolver) generateFromGit(ctx context.Context, spec applicationSetSpec, options generatorOptions) ([]parameters, error) {
	rules := slices.Concat(options.Directories, options.Files)
	if len(rules) == 0 {
		return nil, errors.New("its git generator has neither directories nor files")
	}
	root, err := r.repository(ctx, options.RepoURL, options.Revision, fixedPart(rules[0].Path))
	if err != nil {
		return nil, err
	}
	var sets []parameters
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		var found []parameters
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (entry.Name() == ".git" || len(options.Directories) > 0 && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case entry.IsDir() && selects(options.Directories, name, matchesFolder):
			found = []parameters{options.withPath(spec, parameters{}, name, "")}
		case !entry.IsDir() && selects(options.Files, name, matchesFile):
			found, err = readParameters(r.confine(ctx, root), manifest.Shown(within(root, name)))
			for n := range found {
				found[n] = options.withPath(spec, found[n], path.Dir(name), entry.Name())
			}
		}
		sets = append(sets, found...)
		return err
	})
	if err == nil && len(sets) == 0 {
		return nil, skipf("its git generator finds nothing at %s", rules[0].Path)
	}
	return sets, err
}

func matchesFolder(pattern, name string) bool {
	is, _ := path.Match(pattern, name) // A pattern that is malformed matches nothing.
	return is
}

// withoutFolders hides the separators from path.Match, and gives Git's negation its form.
var withoutFolders = strings.NewReplacer("/", "\x00", "[!", "[^")

// matchesFile follows "git ls-files": * crosses folders, and a folder stands for all its files.
func matchesFile(pattern, name string) bool {
	pattern = path.Clean(pattern)
	return download.IsIn(pattern, name) || matchesFolder(withoutFolders.Replace(pattern), withoutFolders.Replace(name))
}

// selects lets any exclusion win.
func selects(rules []pathRule, name string, match func(pattern, name string) bool) bool {
	matched := func(exclude bool) bool {
		return slices.ContainsFunc(rules, func(rule pathRule) bool { return rule.Exclude == exclude && match(rule.Path, name) })
	}
	return matched(false) && !matched(true)
}

// readParameters reads a file with one set, or a list of them.
func readParameters(ctx context.Context, file string) ([]parameters, error) {
	data, err := manifest.Bytes(ctx, file)
	if err == nil {
		data, err = manifest.CheckedText(file, data)
	}
	if err != nil {
		return nil, err
	}
	var one parameters
	if kubeyaml.Unmarshal(data, &one) == nil {
		return []parameters{one}, nil
	}
	var several []parameters
	if kubeyaml.Unmarshal(data, &several) != nil {
		return nil, fmt.Errorf("%s holds neither a mapping nor a list of them", file)
	}
	return several, nil
}

// withPath adds the parameters that say where a set was found.
func (o generatorOptions) withPath(spec applicationSetSpec, set parameters, dir, file string) parameters {
	place := map[string]any{"basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir))}
	if file != "" {
		place["filename"], place["filenameNormalized"] = file, normalize(file)
	}
	added := map[string]any{"path": place}
	if spec.GoTemplate {
		place["path"], place["segments"] = dir, strings.Split(dir, "/")
	} else {
		added["path"] = dir
		for key, value := range place {
			added["path."+key] = value
		}
		for n, segment := range strings.Split(dir, "/") {
			added[fmt.Sprintf("path[%d]", n)] = segment
		}
	}
	if o.PathParamPrefix != "" {
		added = map[string]any{o.PathParamPrefix: added}
	}
	both := parameters{}
	maps.Copy(both, set)
	maps.Copy(both, added)
	return both
}

package gitops

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// generator holds one sort, such as "list", and perhaps a "selector".
type generator map[string]json.RawMessage

func (g generator) sort() string {
	for _, key := range slices.Sorted(maps.Keys(g)) {
		if key != "selector" {
			return key
		}
	}
	return "empty"
}

// template is the generator's own, which is laid over the set's.
func (g generator) template() json.RawMessage {
	var own struct{ Template json.RawMessage }
	_ = json.Unmarshal(g[g.sort()], &own) // generate has read it.
	return own.Template
}

type generatorOptions struct {
	Elements     []parameters
	ElementsYaml string

	RepoURL, Revision, PathParamPrefix string
	Directories, Files                 []pathRule
	Values                             map[string]string

	Generators []generator
}

type pathRule struct {
	Path    string
	Exclude bool
}

func (r *resolver) generate(spec applicationSetSpec, g generator) ([]parameters, error) {
	var options generatorOptions
	if !slices.Contains([]string{"list", "git", "matrix"}, g.sort()) {
		return nil, skipf("its %s generator needs more than this checkout", g.sort())
	}
	if json.Unmarshal(g[g.sort()], &options) != nil {
		return nil, fmt.Errorf("a field of its %s generator has the wrong type", g.sort())
	}
	var sets []parameters
	var err error
	switch g.sort() {
	case "list":
		err = kubeyaml.Unmarshal([]byte(options.ElementsYaml), &sets)
		sets = append(options.Elements, sets...)
	case "git":
		sets, err = r.generateFromGit(spec, options)
	case "matrix":
		sets, err = r.generateMatrix(spec, options.Generators)
	}
	if err != nil || g["selector"] == nil {
		return sets, err
	}
	var written metav1.LabelSelector
	if err := json.Unmarshal(g["selector"], &written); err != nil {
		return nil, fmt.Errorf("its selector: %w", err)
	}
	selector, err := metav1.LabelSelectorAsSelector(&written)
	if err != nil {
		return nil, fmt.Errorf("its selector: %w", err)
	}
	return slices.DeleteFunc(sets, func(set parameters) bool { return !selector.Matches(labels.Set(set.flat())) }), nil
}

func (r *resolver) generateMatrix(spec applicationSetSpec, pair []generator) ([]parameters, error) {
	if len(pair) != 2 {
		return nil, fmt.Errorf("a matrix takes two generators, not %d", len(pair))
	}
	firsts, err := r.generate(spec, pair[0])
	if err != nil {
		return nil, err
	}
	var sets []parameters
	for _, first := range firsts {
		// The second generator may use what the first gives.
		text, _ := json.Marshal(pair[1])
		text, err := spec.renderJSON(text, first)
		var second generator
		if err == nil {
			err = json.Unmarshal(text, &second)
		}
		if err != nil {
			return nil, err
		}
		seconds, err := r.generate(spec, second)
		if err != nil {
			return nil, err
		}
		for _, set := range seconds {
			both := parameters{}
			maps.Copy(both, set)
			maps.Copy(both, first)
			sets = append(sets, both)
		}
		if len(sets) > MaxUnits {
			return nil, fmt.Errorf("its matrix gives over %d Applications", MaxUnits)
		}
	}
	return sets, nil
}

func (r *resolver) generateFromGit(spec applicationSetSpec, options generatorOptions) ([]parameters, error) {
	rules := slices.Concat(options.Directories, options.Files)
	if len(rules) == 0 {
		return nil, errors.New("its git generator has neither directories nor files")
	}
	root, err := r.repository(options.RepoURL, options.Revision, fixedPart(rules[0].Path))
	if err != nil {
		return nil, err
	}
	var sets []parameters
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		var found []parameters
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() && selects(options.Directories, name, '/'):
			found = []parameters{options.withPath(spec, parameters{}, name, "")}
		case !entry.IsDir() && selects(options.Files, name):
			found, err = readParameters(manifest.Shown(within(root, name)))
			for n := range found {
				found[n] = options.withPath(spec, found[n], path.Dir(name), entry.Name())
			}
		}
		sets = append(sets, found...)
		return err
	})
	for _, set := range sets {
		values := map[string]any{}
		for key, value := range options.Values {
			rendered, renderErr := spec.render(value, set)
			values[key], err = rendered, errors.Join(err, renderErr)
		}
		if len(values) > 0 {
			set["values"] = values
		}
	}
	if err == nil && len(sets) == 0 {
		return nil, skipf("its git generator finds nothing at %s", rules[0].Path)
	}
	return sets, err
}

// selects lets any exclusion win. In a pattern for files, as in Git's, * crosses folders.
func selects(rules []pathRule, name string, separators ...rune) bool {
	matched := func(exclude bool) bool {
		return slices.ContainsFunc(rules, func(rule pathRule) bool { return rule.Exclude == exclude && matches(rule.Path, name, separators...) })
	}
	return matched(false) && !matched(true)
}

// readParameters reads a file with one set, or a list of them.
func readParameters(file string) ([]parameters, error) {
	data, err := os.ReadFile(file)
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

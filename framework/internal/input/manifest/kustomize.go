package manifest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
)

var (
	// ErrNeedsPlugin is wrapped when kustomize would have to run another program.
	ErrNeedsPlugin = errors.New("needs more of kustomize than skewwalk runs")

	errKustomization = errors.New("this is a kustomization: give its folder to -k")

	runsAProgram = regexp.MustCompile(`external plugins disabled|must specify --enable-helm`)
)

// Kustomize returns the objects that "kubectl kustomize dir" prints.
func Kustomize(dir string) ([]Object, error) {
	objects, err := Build{Dir: dir}.Run()
	if err != nil {
		return nil, err
	}
	return objects, CheckBuilt(dir, objects)
}

// CheckBuilt is Check for the build of a folder that the user named, which must give something.
func CheckBuilt(dir string, objects []Object) error {
	if len(objects) == 0 {
		return fmt.Errorf("kustomize %s %w", dir, ErrNoObjects)
	}
	return Check(objects)
}

// Build is one run of kustomize.
type Build struct {
	Dir string
	// Edit, if set, builds as Flux and Argo CD do: it changes the folder's
	// kustomization, or an empty one, in memory, and files may lie outside the folder.
	Edit  func(*types.Kustomization) error
	Roots download.Roots
	// Remote, if set, returns what a kustomization takes from a URL. A resource without content is left out.
	Remote func(file, url string, isResource bool) ([]byte, error)
	// Component goes with Remote, and fetches a component's repository.
	Component func(url string) (root, dir string, err error)
	// Chart goes with Remote, and renders one of a kustomization's helmCharts.
	Chart func(dir string, chart types.HelmChart, globals types.HelmGlobals) ([]byte, error)
}

// Run returns the objects, and leaves Check to the caller.
func (b Build) Run() ([]Object, error) {
	files := &watchedFiles{FileSystem: filesys.MakeFsOnDisk(), build: b, read: map[string][]Object{}, made: map[string][]byte{}}
	top, _, _ := files.CleanedAbs(b.Dir) // Kustomize reports a folder that is missing.
	files.top = top.String()
	defer func() {
		if files.ownSchema { // Kustomize keeps it in a global, which must not reach later builds.
			openapi.ResetOpenAPI()
		}
	}()
	rendered, err := files.run(b.Dir, asJSON)
	if err != nil {
		return nil, err
	}
	objects, err := Decode("kustomize "+b.Dir, rendered)
	for n := range objects {
		objects[n].Source = files.sourceOf(objects[n])
	}
	return objects, err
}

// asJSON gives the values that kustomize's own YAML is made from.
func asJSON(resources resmap.ResMap) (stream []byte, _ error) {
	for _, resource := range resources.Resources() {
		text, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		stream = append(append(stream, text...), '\n')
	}
	return stream, nil
}

// run builds a folder, and gives the cause of a failure without secrets.
func (w *watchedFiles) run(dir string, encode func(resmap.ResMap) ([]byte, error)) (rendered []byte, _ error) {
	resources, err := w.kustomize(dir)
	if err == nil {
		rendered, err = encode(resources)
	}
	switch {
	case w.outside != nil: // Kustomize may have gone on without the file.
		return nil, w.outside
	case err == nil:
		return rendered, nil
	case w.problem != nil:
		return nil, w.problem
	case runsAProgram.MatchString(err.Error()):
		return nil, fmt.Errorf("%s %w", dir, ErrNeedsPlugin)
	case w.build.Edit == nil && len(w.build.Roots) == 0 && w.IsDir(dir) && KustomizationIn(dir) == "":
		return nil, fmt.Errorf("kustomize %s: unable to find one of 'kustomization.yaml', 'kustomization.yml' or 'Kustomization': %s",
			dir, FlagFor(dir))
	}
	// Not wrapped: the cause would carry the values along.
	return nil, fmt.Errorf("kustomize %s: %s", dir, w.withoutSecrets(err.Error()))
}

// kustomize makes an error of a panic.
func (w *watchedFiles) kustomize(dir string) (_ resmap.ResMap, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("it broke down: %v", failure)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	if w.build.Edit != nil {
		options.LoadRestrictions = types.LoadRestrictionsNone
	}
	return krusty.MakeKustomizer(options).Run(w, dir)
}

// Shown returns a path for messages: past any links, and from the working folder if it is inside.
func Shown(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	here, _ := os.Getwd() // Without it, Rel fails and the path stays whole.
	relative, err := filepath.Rel(here, target)
	if err != nil || !filepath.IsLocal(relative) {
		return target
	}
	return relative
}

// KustomizationIn returns the path of a folder's kustomization, or "".
func KustomizationIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

func isKustomization(fields map[string]any) bool {
	apiVersion, _ := fields["apiVersion"].(string)
	return strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/")
}

func isKustomizationFile(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// changesObjects reports whether dir has a kustomization that does more than list
// what lies under root. Reading past it would test objects that the user never deploys.
func changesObjects(dir, root string) bool {
	data, err := readFile(KustomizationIn(dir))
	if err != nil {
		return false
	}
	documents, _ := parse(dir, data) // Reading the folder reports a broken file.
	if len(documents) == 0 {
		return false
	}
	fields, _ := documents[0].value.(map[string]any)
	for key := range fields {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "resources"}, key) {
			return true
		}
	}
	resources, _ := fields["resources"].([]any)
	return slices.ContainsFunc(resources, func(resource any) bool {
		path := fmt.Sprint(resource)
		relative, err := filepath.Rel(root, filepath.Join(dir, path))
		return err != nil || !filepath.IsLocal(relative) || remoteResource.MatchString(path) ||
			KustomizationIn(filepath.Join(dir, path)) != "" && dir == root
	})
}

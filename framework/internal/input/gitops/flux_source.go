package gitops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

const (
	sourceGroup = "source.toolkit.fluxcd.io"
	// bootstrapName is what "flux bootstrap" calls the source that it was run on.
	bootstrapName = "flux-system"
)

var generatorKind = schema.GroupKind{Group: "source.extensions.fluxcd.io", Kind: "ArtifactGenerator"}

// sourceRoot returns the folder that a source stands for, given a path that it should hold.
func (r *resolver) sourceRoot(ctx context.Context, ref reference, from manifest.Object, path string) (string, error) {
	id := ref.identity(sourceGroup, from)
	if ref.Kind == "ExternalArtifact" {
		return r.artifact(ctx, id)
	}
	if id.Name == bootstrapName && r.known[id].Unstructured == nil {
		return r.checkout.bootstrapRoot(ref.Kind, path), nil
	}
	source, err := r.find(id)
	if isUnresolved(err) && ref.Kind == "GitRepository" && r.checkout.holds(path) {
		r.note(fmt.Sprintf("the GitRepository %s/%s is defined nowhere, and is taken to be this checkout", id.Namespace, id.Name))
		return r.checkout.rootFor(path), nil
	}
	if err != nil {
		return "", err
	}
	spec, err := specOf[struct {
		URL     string
		Ref     struct{ Commit, Name, SemVer, Tag, Branch string }
		Include []struct{}
	}](source)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", source.Source, err)
	case len(spec.Include) > 0:
		return "", skipf("its source, %s, includes other repositories", source)
	case id.Name == bootstrapName:
		return r.checkout.bootstrapRoot(ref.Kind, path), nil
	case ref.Kind != "GitRepository":
		if folder := download.From(ctx).Locate(spec.URL); folder != spec.URL && !download.IsRemote(folder) {
			return folder, download.RootsOf(download.From(ctx).FolderOf(folder)).Check(folder)
		}
		return "", skipf("its source, %s, is not fetched: give its files with --source %s=FOLDER", source, cmp.Or(spec.URL, "URL"))
	}
	return r.repository(ctx, spec.URL, cmp.Or(spec.Ref.Commit, spec.Ref.Name, spec.Ref.SemVer, spec.Ref.Tag, spec.Ref.Branch), path)
}

type generatorSpec struct {
	Sources []struct {
		reference
		Alias string
	}
	Artifacts []struct {
		Name string
		Copy []copyOperation
	}
}

type copyOperation struct {
	From, To, Strategy string
	Exclude            []string
}

// artifact puts together what an ArtifactGenerator would, from links to the checkout's files.
func (r *resolver) artifact(ctx context.Context, id manifest.Identity) (string, error) {
	key := id.Namespace + "/" + id.Name
	if r.artifacts[key] != "" {
		return r.artifacts[key], nil
	}
	if generator, found := r.generatorOf(id); found {
		spec, err := specOf[generatorSpec](generator)
		if err != nil {
			return "", fmt.Errorf("%s: %w", generator.Source, err)
		}
		r.checkout.mayGuess = r.checkout.mayGuess && r.fromUser[generator.Identity()]
		for _, artifact := range spec.Artifacts {
			if artifact.Name == id.Name {
				r.artifacts[key], err = r.assemble(ctx, generator, spec, artifact.Copy)
				return r.artifacts[key], err
			}
		}
	}
	_, err := r.find(id)
	if err == nil {
		err = skipf("its source, the ExternalArtifact %s, comes from another controller", key)
	}
	return "", err
}

func (r *resolver) generatorOf(artifact manifest.Identity) (manifest.Object, bool) {
	isIt := func(item map[string]any) bool { return item["name"] == artifact.Name }
	for id, o := range r.known {
		if id.Kind == generatorKind && id.Namespace == artifact.Namespace && slices.ContainsFunc(kube.Items(o.Object, "spec", "artifacts"), isIt) {
			return o, true
		}
	}
	return manifest.Object{}, false
}

func (r *resolver) assemble(ctx context.Context, generator manifest.Object, spec generatorSpec, operations []copyOperation) (dir string, err error) {
	dir, err = os.MkdirTemp(r.Scratch, "")
	if err != nil {
		return "", err
	}
	sources := map[string]reference{}
	for _, source := range spec.Sources {
		sources["@"+source.Alias] = source.reference
	}
	for _, operation := range operations {
		alias, pattern, _ := strings.Cut(operation.From, "/")
		if sources[alias].Kind == "ExternalArtifact" || operation.Strategy != "" && operation.Strategy != "Overwrite" {
			return "", skipf("%s does more than copy files to make its source", generator)
		}
		root, err := r.sourceRoot(ctx, sources[alias], generator, fixedPart(pattern))
		if err != nil {
			return "", err
		}
		r.linked[dir] = append(r.linked[dir], root)
		if err := download.RootsOf(root).Check(within(root, fixedPart(pattern))); err != nil {
			return "", err
		}
		if err := operation.link(root, pattern, dir); err != nil {
			return "", fmt.Errorf("%s: copying %s: %w", generator.Source, operation.From, err)
		}
	}
	return dir, nil
}

// fixedPart is the folders before a pattern's first wildcard, or all of a plain path.
func fixedPart(pattern string) string {
	wildcard := strings.IndexAny(pattern, "*?[{")
	if wildcard < 0 {
		return pattern
	}
	return pattern[:strings.LastIndex(pattern[:wildcard], "/")+1]
}

// link follows cp for a plain path. A pattern's matches keep their whole paths, but for the folder before a final "/**".
func (c copyOperation) link(root, pattern, artifact string) error {
	pattern = cmp.Or(within("/", pattern)[1:], ".")
	to, dropped := within(artifact, strings.TrimPrefix(c.To, "@artifact")), ""
	switch folder, isContents := strings.CutSuffix(pattern, "/**"); {
	case isContents:
		dropped = folder + "/"
	case fixedPart(pattern) != pattern:
	case isDir(within(root, pattern)) || isDir(to) || strings.HasSuffix(c.To, "/"):
		dropped, _ = filepath.Split(pattern)
	default:
		dropped = pattern
	}
	source := os.DirFS(root)
	found, err := fs.Glob(source, pattern)
	if len(found) == 0 {
		return cmp.Or(err, errors.New("no file matches"))
	}
	for _, match := range found {
		err := fs.WalkDir(source, match, func(path string, entry fs.DirEntry, err error) error {
			excluded := c.excludes(path) || c.excludes(strings.TrimPrefix(strings.TrimPrefix(path, fixedPart(pattern)), "/"))
			switch {
			case err != nil:
				return err
			case entry.IsDir() && (excluded || entry.Name() == ".git"):
				return fs.SkipDir
			case entry.IsDir():
				return download.RootsOf(root).Check(within(root, path))
			case excluded:
				return nil
			}
			link := within(to, strings.TrimPrefix(path, dropped))
			// An earlier copy may have put a link to a folder on the way, through which this would write.
			if err := download.RootsOf(artifact).Check(filepath.Dir(link)); err != nil {
				return err
			}
			return errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.RemoveAll(link), os.Symlink(within(root, path), link))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c copyOperation) excludes(path string) bool {
	return path != "" && path != "." && slices.ContainsFunc(c.Exclude, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(pattern, filepath.Base(path))
	})
}

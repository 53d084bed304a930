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

	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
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
		return r.checkout.rootFor(path), nil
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
		return r.checkout.rootFor(path), nil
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
	for generatorID, generator := range r.known {
		if generatorID.Kind != generatorKind || generatorID.Namespace != id.Namespace {
			continue
		}
		spec, err := specOf[generatorSpec](generator)
		if err != nil {
			return "", fmt.Errorf("%s: %w", generator.Source, err)
		}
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

// matches lets "**/" stand for no folder too. A pattern that is malformed matches nothing.
func matches(pattern, path string, separators ...rune) bool {
	return slices.ContainsFunc([]string{pattern, strings.ReplaceAll(pattern, "**/", "")}, func(pattern string) bool {
		compiled, err := glob.Compile(pattern, separators...)
		return err == nil && compiled.Match(path)
	})
}

// link follows cp: a folder goes into the destination, and a pattern's matches keep their paths below its fixed part.
func (c copyOperation) link(root, pattern, artifact string) error {
	from, to := within(root, fixedPart(pattern)), within(artifact, strings.TrimPrefix(c.To, "@artifact"))
	plain := fixedPart(pattern) == pattern
	if plain && (isDir(from) || isDir(to) || strings.HasSuffix(c.To, "/")) {
		to = filepath.Join(to, filepath.Base(from))
	}
	linked := false
	err := filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return skipGit(entry, err)
		}
		inSource, below := strings.TrimPrefix(path, root+"/"), strings.TrimPrefix(path, from)
		excluded := slices.ContainsFunc(c.Exclude, func(exclude string) bool {
			return matches(exclude, inSource, '/') || matches(exclude, strings.TrimPrefix(below, "/"), '/') || matches(exclude, entry.Name(), '/')
		})
		if excluded || !plain && !matches(pattern, inSource, '/') {
			return nil
		}
		linked = true
		// An earlier copy may have put a link to a folder on the way, through which this would write.
		if err := download.RootsOf(artifact).Check(filepath.Dir(to + below)); err != nil {
			return err
		}
		return errors.Join(os.MkdirAll(filepath.Dir(to+below), 0o700), os.RemoveAll(to+below), os.Symlink(path, to+below))
	})
	if err == nil && !linked {
		return errors.New("no file matches")
	}
	return err
}

func skipGit(entry fs.DirEntry, err error) error {
	if err == nil && entry.Name() == ".git" {
		return fs.SkipDir
	}
	return err
}

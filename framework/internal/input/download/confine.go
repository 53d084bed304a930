package download

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrOutside is wrapped when a repository names a file that is not its own.
var ErrOutside = errors.New("outside its repository")

// Roots is the real paths of the folders that a repository may read. Without any, it may read everything.
type Roots []string

// RootsOf follows the links to some folders.
func RootsOf(folders ...string) Roots {
	var roots Roots
	for _, folder := range folders {
		roots = append(roots, realPath(folder))
	}
	return roots
}

type rootsKey struct{}

// Confine makes all reading under a context stay in some folders, in place of any earlier ones.
func Confine(ctx context.Context, folders ...string) context.Context {
	return context.WithValue(ctx, rootsKey{}, RootsOf(folders...))
}

// Allowed returns what Confine was given.
func Allowed(ctx context.Context) Roots {
	roots, _ := ctx.Value(rootsKey{}).(Roots)
	return roots
}

// realPath follows the links in as much of a path as exists.
func realPath(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); err != nil && parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	if !filepath.IsAbs(target) {
		here, _ := os.Getwd() // Without it the path stays relative, and is in no root.
		here, _ = filepath.EvalSymlinks(here)
		return filepath.Join(here, target)
	}
	return target
}

// IsIn reports whether a path is a folder or lies below it, going only by their names.
func IsIn(folder, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}

// Check refuses a path that leads out, whether by its name or through a link.
// Git's own folder, which can hold a token, is outside too.
func (r Roots) Check(path string) error {
	if len(r) == 0 {
		return nil
	}
	target := realPath(path)
	holds := func(root string) bool {
		return IsIn(root, target) && !strings.Contains(target[len(root):]+"/", "/.git/")
	}
	if slices.ContainsFunc(r, holds) {
		return nil
	}
	if relative, err := filepath.Rel(r[0], filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))); err == nil {
		path = relative
	}
	return fmt.Errorf("it needs %s, which leads %w", path, ErrOutside)
}

// CheckTree is Check for a path and all below it, for a reader that follows links.
func (r Roots) CheckTree(path string) error {
	return r.checkTree(path, map[string]bool{})
}

func (r Roots) checkTree(path string, visited map[string]bool) error {
	target := realPath(path)
	if err := r.Check(path); err != nil || visited[target] {
		return err
	}
	visited[target] = true
	return filepath.WalkDir(target, func(below string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.Type() != fs.ModeSymlink { // The reader reports what cannot be read.
			return nil
		}
		return r.checkTree(below, visited)
	})
}

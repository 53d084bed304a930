package input

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
)

// Entry is one item of the install list, read and checked before any cluster exists.
type Entry struct {
	plan.Entry
	// First is installed at the baseline; Second is its upgrade.
	First, Second Release
}

// Release is one source with the manifests that it holds, in install order.
type Release struct {
	plan.Source
	Objects []manifest.Object
}

func readEntries(ctx context.Context, p plan.Plan) ([]Entry, error) {
	var entries []Entry
	reader := sourceReader{plan: p}
	var all []manifest.Object
	for n, planned := range p.Install {
		e := Entry{Entry: planned}
		var err error
		if e.First, err = reader.read(ctx, planned, planned.Source, n == 0); err != nil {
			return nil, err
		}
		if planned.Upgrade != nil {
			if e.Second, err = reader.read(ctx, planned, planned.Next(), false); err != nil {
				return nil, err
			}
		}
		entries, all = append(entries, e), append(all, e.First.Objects...)
	}
	return entries, manifest.CheckDuplicates(all)
}

type sourceReader struct {
	plan      plan.Plan
	readStdin bool
}

func (r *sourceReader) read(ctx context.Context, e plan.Entry, source plan.Source, first bool) (Release, error) {
	if source.Helm != nil {
		return Release{Source: source}, checkChart(ctx, r.plan, e, *source.Helm, first)
	}
	var objects []manifest.Object
	for _, path := range source.Files {
		found, err := r.readFiles(path)
		if err != nil {
			return Release{}, err
		}
		objects = append(objects, found...)
	}
	for _, dir := range source.Kustomize {
		found, err := manifest.Kustomize(r.shortPath(dir))
		if err != nil {
			return Release{}, err
		}
		objects = append(objects, found...)
	}
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(e.Namespace) // Cluster-scoped kinds lose it again at install.
		}
	}
	manifest.Sort(objects)
	return Release{source, slices.Clip(objects)}, manifest.CheckDuplicates(objects)
}

func (r *sourceReader) readFiles(path string) ([]manifest.Object, error) {
	if path != plan.Stdin {
		return manifest.ReadPath(r.shortPath(path))
	}
	if r.readStdin {
		return nil, errors.New("the standard input can be read only once")
	}
	r.readStdin = true
	return manifest.Read("standard input", os.Stdin)
}

// shortPath keeps a path as the user wrote it, for messages, where that leads
// to the same place.
func (r *sourceReader) shortPath(path string) string {
	if here, err := os.Getwd(); err == nil && here == r.plan.WorkDir {
		return path
	}
	return r.plan.Path(path)
}

package gitops

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/skewwalk/skewwalk/framework/internal/input/build"
	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

// resolveRoot reads the folder that the user gave, for which no object says how.
func (r *resolver) resolveRoot(ctx context.Context) error {
	unit := &Unit{Title: r.Path, Name: filepath.Base(r.checkout.start), Source: r.Path}
	if r.checkout.root != "" {
		ctx = r.confine(ctx, r.checkout.root)
	}
	if manifest.IsChart(r.Path) {
		loaded, err := r.Charts.Load(ctx, chart.Reference{Chart: r.checkout.start})
		if err != nil {
			return err
		}
		r.usersOwn = !loaded.HasFetched()
		name, _, _ := strings.Cut(loaded.String(), " ")
		return r.addTemplate(ctx, unit, chart.Release{Name: name, Namespace: "default", Chart: loaded})
	}
	objects, err := r.readRoot(ctx)
	if err != nil {
		return err
	}
	r.checkout.mayGuess = r.usersOwn
	for _, object := range objects {
		if object.GroupVersionKind().Group == sourceGroup && object.GetName() == bootstrapName {
			r.checkout.claim(text(object, "spec", "url"))
			r.known[object.Identity()] = object
		}
	}
	repositories := slices.DeleteFunc(slices.Clone(objects), func(o manifest.Object) bool { return o.GetKind() != "GitRepository" })
	// After "flux bootstrap" the folder has a Kustomization for itself, whose patches and variables count.
	for _, object := range objects {
		if object.Identity().Kind != kustomizationKind {
			continue
		}
		applied := withKnownVariables(object, objects)
		path := text(applied, "spec", "path")
		if r.isOwnSource(applied, repositories) && within(r.checkout.rootFor(path), path) == r.checkout.start {
			r.root = object.Identity()
			// Its source and its variables are often in the folder itself.
			for _, other := range objects {
				if encrypted(other) {
					r.encrypted[other.Identity()] = dataOf(other)
				} else if slices.Contains([]string{"ConfigMap", "Secret", "GitRepository"}, other.GetKind()) {
					r.known[other.Identity()] = other
				}
			}
			return r.add(unit, []manifest.Object{object})
		}
	}
	unit.Argo = !slices.ContainsFunc(objects, func(o manifest.Object) bool { return strings.HasSuffix(o.Identity().Kind.Group, ".fluxcd.io") })
	if unit.Argo {
		objects, unit.Hooks = Sync(objects)
	} else {
		objects, unit.Manager = slices.DeleteFunc(objects, ignoredByFlux), fluxManager
		manifest.Sort(objects)
	}
	return r.add(unit, objects)
}

// isOwnSource reports whether a Kustomization's source, which may be among some GitRepositories, is this checkout.
func (r *resolver) isOwnSource(k manifest.Object, objects []manifest.Object) bool {
	name := text(k, "spec", "sourceRef", "name")
	n := slices.IndexFunc(objects, func(o manifest.Object) bool { return o.GetName() == name })
	if name == bootstrapName || n < 0 {
		return text(k, "spec", "sourceRef", "kind") == "GitRepository" && (name == bootstrapName || r.checkout.holds(text(k, "spec", "path")))
	}
	return r.checkout.is(text(objects[n], "spec", "url"), text(k, "spec", "path"))
}

// decodeLikelyManifest passes over a file that does not parse unless it has the words of a manifest, as Argo CD does.
func decodeLikelyManifest(ctx context.Context, path string) ([]manifest.Object, error) {
	data, err := manifest.Bytes(ctx, path)
	if err != nil {
		return nil, err
	}
	objects, err := manifest.DecodeIfManifest(manifest.Shown(path), data)
	if err == nil {
		return objects, nil
	}
	if plain, textErr := textfile.ToUTF8(data); textErr == nil && !bytes.Contains(plain, []byte("apiVersion")) {
		return nil, nil
	}
	return nil, err
}

func (r *resolver) readRoot(ctx context.Context) ([]manifest.Object, error) {
	paths := []string{r.checkout.start}
	if isDir(r.Path) && manifest.KustomizationIn(r.Path) == "" {
		var err error
		paths, err = r.scan(r.checkout.root, r.checkout.start, manifest.Object{})
		if err != nil {
			return nil, err
		}
	}
	var all []manifest.Object
	for _, path := range paths {
		read := func(path string) ([]manifest.Object, error) { return decodeLikelyManifest(ctx, path) }
		if isDir(path) {
			read = func(dir string) ([]manifest.Object, error) {
				return r.build(ctx, dir, r.KubeVersion, func(*types.Kustomization) error { return nil })
			}
		}
		objects, err := read(manifest.Shown(path))
		if isUnresolved(err) {
			r.skip(manifest.Shown(path), r.Path, err)
		} else if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// build runs kustomize, and lists the resources that cannot be fetched.
func (r *resolver) build(ctx context.Context, dir, kubeVersion string, edit func(*types.Kustomization) error) ([]manifest.Object, error) {
	builder := build.Builder{Charts: r.Charts, KubeVersion: kubeVersion, Lacks: func(file, url string, err download.Error) bool {
		r.skip(url, file, err)
		return true
	}}
	if r.usersOwn && r.checkout.root == "" {
		builder.Sees = func(text []byte) {
			objects, _ := manifest.Decode("", text) // Kustomize reports what it cannot read.
			r.usersOwn = r.usersOwn && !slices.ContainsFunc(objects, Instructs)
		}
	}
	return builder.Run(ctx, dir, edit)
}

package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/input/bundle"
	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/gitops"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/input/snapshot"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// Entry is one item of the install list, read and checked before any cluster exists.
// A GitOps folder gives one for each Kustomization, HelmRelease and Application.
type Entry struct {
	plan.Entry
	// First is installed at the baseline; Second is its upgrade.
	First, Second Release
}

// Release is one source with the manifests that it holds, in install order.
type Release struct {
	plan.Source
	// Objects is, for a chart, only a preview that was rendered without a cluster.
	Objects []manifest.Object
	Chart   *chart.Release
	// Argo marks a release with sync waves, whose chart is applied without a Helm release.
	Argo bool
	// Manager is the field manager, if it is applied on the server.
	Manager string
	// Overridden holds the objects of its chart that another entry defines.
	Overridden map[manifest.Identity]bool
	Operator   *bundle.Bundle
	// Copy is set on the entry that restores a snapshot.
	Copy *snapshot.Copy
	// Hooks is those that a first sync does not run.
	Hooks []manifest.Object
}

func (r *Release) applyOnServer() {
	if r.Manager = "kubectl"; r.Chart != nil {
		r.Manager, r.Chart.ServerSide = chart.Manager, true
	}
}

// IsHelmRelease reports whether Helm installs it.
func (r Release) IsHelmRelease() bool { return r.Chart != nil && !r.Argo }

// Title begins the names of the entry's own results, such as "Chart/shop".
func (e Entry) Title() string {
	if e.GitOps != "" {
		return strings.Replace(e.Name, " ", "/", 1)
	}
	if e.Bundle != "" {
		return "Bundle/" + e.Name
	}
	return "Chart/" + e.Name
}

var unnamed = regexp.MustCompile(`^(manifests|bundle)-\d+$`)

// Label is the entry's name or, if the user gave it none, its paths.
func (e Entry) Label() string {
	if !unnamed.MatchString(e.Name) {
		return e.Name
	}
	var paths []string
	for _, path := range slices.Concat(e.Files, e.Kustomize, strings.Fields(e.Bundle)) {
		if paths = append(paths, download.Redact(path)); path == plan.Stdin {
			paths[len(paths)-1] = "standard input"
		}
	}
	return textutil.Sentence(paths, 3)
}

type entryReader struct {
	*Prepared
	charts    chart.Loader
	names     manifest.Names
	readStdin bool
	// titles counts the entries of GitOps folders that have each.
	titles map[string]int
	// scratch is a folder that lasts until all input is read.
	scratch string
}

func (p *Prepared) readEntries(ctx context.Context, scratch string) error {
	r := &entryReader{Prepared: p, names: manifest.Names{}, titles: map[string]int{}, scratch: scratch}
	for _, planned := range p.Plan.Install {
		err := r.readEntry(ctx, planned)
		if err != nil && planned.Place != "" {
			err = fmt.Errorf("%s: %w", planned.Place, err)
		}
		if err != nil {
			return err
		}
	}
	if err := p.UpgradeCharts(ctx, &r.charts); err != nil {
		return err
	}
	if err := r.readRefused(ctx); err != nil {
		return fmt.Errorf("--refuse: %w", err)
	}
	if err := r.readTemplates(ctx); err != nil {
		return err
	}
	var all []manifest.Object
	for _, e := range p.Entries {
		if e.HasManifests() {
			all = append(all, e.First.Objects...)
		}
	}
	return manifest.CheckDuplicates(all)
}

func (r *entryReader) readEntry(ctx context.Context, planned plan.Entry) (err error) {
	e := Entry{Entry: planned}
	if e.HasObjects() {
		e.Namespace = cmp.Or(e.Namespace, r.Plan.Namespace)
	}
	if e.GitOps != "" {
		return r.readGitOps(ctx, e.Entry)
	}
	if e.Bundle != "" {
		e.Namespace = cmp.Or(e.Namespace, bundle.Namespace)
	}
	e.First, err = r.read(ctx, e.Entry, e.Source, r.startVersion())
	if err == nil && e.Upgrade != nil {
		e.Second, err = r.read(ctx, e.Entry, e.Next(), "")
	}
	if r.Plan.Apply == plan.ServerSide {
		e.First.applyOnServer()
		e.Second.applyOnServer()
	}
	if err == nil && e.HasManifests() && planned.Namespace == "" {
		err = checkNamespace(slices.Concat(e.First.Objects, e.Second.Objects), r.Plan.Namespace)
	}
	if err == nil && e.HasManifests() {
		err = r.checkNotGitOps(e.First.Objects)
	}
	r.Entries = append(r.Entries, e)
	return err
}

// startVersion is what charts are first rendered for, or "" where it is not known yet.
func (r *entryReader) startVersion() string {
	if r.Plan.From.IsZero() {
		return ""
	}
	return r.Plan.From.String()
}

func (r *entryReader) read(ctx context.Context, e plan.Entry, source plan.Source, kubeVersion string) (Release, error) {
	if source.Helm != nil {
		return r.readChart(ctx, e, source, kubeVersion)
	}
	if source.Bundle != "" {
		read, objects, err := bundle.Read(ctx, r.shortPath(source.Bundle), bundle.Options{Namespace: e.Namespace, ThroughOLM: r.Plan.Addons["olm"] != ""})
		return Release{Source: source, Objects: objects, Operator: read}, err
	}
	var objects []manifest.Object
	for _, path := range source.Files {
		found, err := r.readFiles(ctx, path)
		if err != nil {
			return Release{}, err
		}
		objects = append(objects, found...)
	}
	for _, dir := range source.Kustomize {
		found, err := r.kustomize(ctx, r.shortPath(dir))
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
	objects, leftOut := manifest.Undump(objects)
	if len(leftOut) > 0 {
		r.Progress.Sayf("left out of the dump, since the cluster makes them: %s", listed(leftOut, 10))
	}
	if len(leftOut) > 0 && len(objects) == 0 {
		return Release{}, fmt.Errorf("%s: the dump holds only what every cluster makes by itself", leftOut[0].Source)
	}
	r.names.Assign(objects)
	manifest.Sort(objects)
	return Release{Source: source, Objects: slices.Clip(objects)}, manifest.CheckDuplicates(objects)
}

func (r *entryReader) readFiles(ctx context.Context, path string) ([]manifest.Object, error) {
	if path != plan.Stdin && manifest.NeedsBuild(r.shortPath(path)) {
		return r.kustomize(ctx, r.shortPath(path))
	}
	if path != plan.Stdin {
		return manifest.Load(ctx, r.shortPath(path))
	}
	if r.readStdin {
		return nil, errors.New("the standard input can be read only once")
	}
	r.readStdin = true
	return manifest.Read("standard input", os.Stdin)
}

// shortPath keeps a path as the user wrote it, for messages, where that leads
// to the same place.
func (r *entryReader) shortPath(path string) string {
	here, err := os.Getwd()
	if err == nil && here == r.Plan.WorkDir || download.IsURL(path) {
		return path
	}
	return r.Plan.Path(path)
}

// checkNamespace refuses, as kubectl does, an object that names another namespace than -n.
func checkNamespace(objects []manifest.Object, namespace string) error {
	for _, object := range objects {
		own := object.Identity().Namespace
		if namespace != "" && own != "" && own != namespace {
			return fmt.Errorf("%s: %s is not in the namespace %s: leave -n out, and each object keeps its own", object.Source, object, namespace)
		}
	}
	return nil
}

// checkNotGitOps speaks up for the objects of Flux and Argo CD, which -f does not follow.
func (r *entryReader) checkNotGitOps(objects []manifest.Object) error {
	n := slices.IndexFunc(objects, gitops.Deploys)
	if n < 0 {
		return nil
	}
	advice := fmt.Sprintf("%s: %s is for Flux or Argo CD: to check what it deploys, give its folder to --gitops",
		objects[n].Source, objects[n])
	defines := slices.ContainsFunc(objects, func(o manifest.Object) bool { return o.GetKind() == "CustomResourceDefinition" })
	if !defines && len(r.Entries) == 0 && len(r.Plan.Addons) == 0 && r.Plan.StartsCluster() {
		return errors.New(advice) // Nothing could have defined its kind.
	}
	r.Progress.Say(advice)
	return nil
}

// listed names the first few items, and counts the rest.
func listed[T fmt.Stringer](items []T, most int) string {
	var names []string
	for _, item := range items {
		names = append(names, textutil.Shorten(item.String(), 500))
	}
	return strings.Join(textutil.FirstFew(names, most), "; ")
}

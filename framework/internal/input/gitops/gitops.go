// Package gitops works out what Flux or Argo CD would apply from a checkout.
// Neither of them runs: their own objects are read, and are not installed.
package gitops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
)

// MaxUnits bounds the Kustomizations, HelmReleases and Applications, since a chart can make them without end.
const MaxUnits = 5000

// Unit is what one Kustomization, HelmRelease or source of an Application applies.
type Unit struct {
	// Title reads "Kustomization flux-system/apps"; Name is its last part, and Source its file and line.
	Title, Name, Source string
	// Namespace is for objects that name none.
	Namespace string
	// Objects is in install order. For a chart it is a preview, rendered without a cluster.
	Objects []manifest.Object
	// Hooks is those that a first sync does not run.
	Hooks   []manifest.Object
	Release *chart.Release
	// Argo marks a unit that has sync waves, and whose chart is only a template.
	Argo bool
	// Overridden holds the objects that a later source of its Application defines.
	Overridden map[manifest.Identity]bool
	// Manager is the field manager, if it is applied on the server.
	Manager string

	after   []*Unit
	cluster string
}

// Result is the units in an order in which they can be installed.
type Result struct {
	Units   []*Unit
	Skipped []Skipped
	// Notes says what was assumed.
	Notes []string
}

// Request is what to resolve.
type Request struct {
	// Path is the folder or file that Flux or Argo CD is pointed at.
	Path string
	// KubeVersion is what charts are rendered for, or "".
	KubeVersion string
	Charts      *chart.Loader
	// Scratch is a folder for what has to be put together, which the caller removes.
	Scratch string
	// Secrets gets the credentials in each object, before an error can quote them.
	Secrets *secrets.Set
}

// task is an object that asks for more to be applied.
type task struct {
	manifest.Object
	after     []*Unit
	dependsOn []manifest.Identity
	// usersOwn says that it comes from the path that the user gave, and from nothing that was fetched.
	usersOwn bool
}

type resolver struct {
	Request
	Result
	checkout *checkout
	// root is the Kustomization that applies the folder in which it lies, if there is one.
	root manifest.Identity
	// known is every object so far, for those that refer to it.
	known map[manifest.Identity]manifest.Object
	// fromUser marks those of them that are known to be the user's own. Only they may show where the checkout begins.
	fromUser map[manifest.Identity]bool
	// encrypted holds the keys of each object whose values cannot be read.
	encrypted map[manifest.Identity]map[string]string
	pending   []*task
	// pendingByID has the same tasks, since each turn asks for the dependencies of all that wait.
	pendingByID map[manifest.Identity]*task
	done        map[manifest.Identity][]*Unit
	waiting     waiting
	// missed is what was given up on. late is what an earlier attempt missed and then found.
	missed, late map[manifest.Identity]bool
	// usersOwn is for the tasks that are added next.
	usersOwn bool
	// artifacts holds the folder of each that has been put together.
	artifacts map[string]string
	// linked holds, for each such folder, those of the sources that its links lead to.
	linked map[string][]string
	listed map[Skipped]bool
	// later fetches in the background.
	later func(fetch func(context.Context))
}

// waiting says which unknown objects a task is put back for. It narrows when no task can go on.
type waiting int

const (
	forAll waiting = iota
	forLate
	forNone
)

// errLater puts a task back, because another may define what it refers to.
var errLater = errors.New("not known yet")

// Resolve reads a checkout, and writes nothing into it.
func Resolve(ctx context.Context, request Request) (Result, error) {
	// Of the tasks that lack something, one has to go first, and another may define what it lacked.
	const mostAttempts = 4
	late := map[manifest.Identity]bool{}
	later, end := beginPrefetching(ctx) // For all attempts, since a fetch that is cancelled is not made again.
	defer end()
	for attempt := 1; ; attempt++ {
		r, before := newResolver(request, late, later), len(late)
		if err := r.resolveAll(ctx); err != nil {
			return Result{}, err
		}
		for id := range r.missed {
			if r.knows(id) {
				late[id] = true
			}
		}
		if len(late) == before || attempt == mostAttempts {
			return r.Result, nil
		}
	}
}

func newResolver(request Request, late map[manifest.Identity]bool, later func(func(context.Context))) *resolver {
	return &resolver{
		Request: request, known: map[manifest.Identity]manifest.Object{}, encrypted: map[manifest.Identity]map[string]string{},
		done: map[manifest.Identity][]*Unit{}, artifacts: map[string]string{}, linked: map[string][]string{},
		listed: map[Skipped]bool{}, pendingByID: map[manifest.Identity]*task{}, fromUser: map[manifest.Identity]bool{}, usersOwn: true,
		missed: map[manifest.Identity]bool{}, late: late, later: later,
	}
}

func (r *resolver) resolveAll(ctx context.Context) error {
	var err error
	r.checkout, err = findCheckout(r.Path, r.note)
	if err == nil {
		err = r.resolveRoot(ctx)
	}
	for err == nil && len(r.pending) > 0 {
		err = r.resolveNext(ctx)
	}
	if err != nil {
		return err
	}
	r.keepOneCluster()
	r.Units = slices.DeleteFunc(providersFirst(r.Units), func(u *Unit) bool { return u.Release == nil && len(u.Objects)+len(u.Hooks) == 0 })
	return nil
}

func (r *resolver) note(text string) {
	if !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

func (r *resolver) resolveNext(ctx context.Context) error {
	if len(r.done) > MaxUnits {
		return fmt.Errorf("%s: the checkout asks for over %d Kustomizations, HelmReleases and Applications", r.pending[0].Source, MaxUnits)
	}
	for _, r.waiting = range []waiting{forAll, forLate, forNone} {
		for _, t := range r.pending { // It is left as soon as it has changed.
			if r.waitsFor(t) != nil {
				continue
			}
			err := r.resolve(ctx, t)
			if !errors.Is(err, errLater) {
				return errors.Join(context.Cause(ctx), err)
			}
		}
	}
	return r.cycle()
}

// resolve ends a task, unless it returns errLater.
func (r *resolver) resolve(ctx context.Context, t *task) error {
	for _, id := range t.dependsOn {
		t.after = append(t.after, r.done[id]...)
		if r.known[id].Unstructured == nil {
			r.missed[id] = true
			r.note(fmt.Sprintf("%s depends on %s/%s, which was not found: it is installed without it", t.Object, id.Namespace, id.Name))
		}
	}
	r.checkout.mayGuess, r.usersOwn = t.usersOwn, t.usersOwn && t.Identity().Kind == applicationSetKind
	before := len(r.Units)
	var err error
	switch t.Identity().Kind {
	case kustomizationKind:
		err = r.resolveKustomization(ctx, t)
	case helmReleaseKind:
		err = r.resolveHelmRelease(ctx, t)
	case applicationKind:
		err = r.resolveApplication(ctx, t)
	case applicationSetKind:
		err = r.resolveApplicationSet(ctx, t)
	}
	if errors.Is(err, errLater) {
		return err
	}
	if !errors.As(err, new(unresolved)) {
		r.listUnfollowed(t.Object)
	}
	r.done[t.Identity()] = slices.Clone(r.Units[before:])
	r.pending = slices.DeleteFunc(r.pending, func(other *task) bool { return other == t })
	delete(r.pendingByID, t.Identity())
	if err := r.unlessSkipped(t, err); err != nil {
		return fmt.Errorf("%s: %s: %w", t.Source, t.Object, err)
	}
	return nil
}

// unlessSkipped lists what cannot be resolved from here, and returns any other error.
func (r *resolver) unlessSkipped(t *task, err error) error {
	if !isUnresolved(err) {
		return err
	}
	r.skip(t.String(), t.Source, err)
	return nil
}

// waitsFor returns a dependency that holds a task back, or nil.
func (r *resolver) waitsFor(t *task) *task {
	for _, id := range t.dependsOn {
		if other := r.pendingByID[id]; other != nil {
			return other
		}
		if r.known[id].Unstructured == nil && r.mayStillCome(id) {
			return t
		}
	}
	return nil
}

func (r *resolver) cycle() error {
	var path []*task
	t := r.pending[0]
	for !slices.Contains(path, t) {
		path, t = append(path, t), r.waitsFor(t)
	}
	var names []string
	for _, member := range path[slices.Index(path, t):] {
		names = append(names, fmt.Sprintf("%s (%s)", member.Object, member.Source))
	}
	return fmt.Errorf("%s: dependsOn forms a cycle: %s -> %s", t.Source, strings.Join(names, " -> "), t.Object)
}

// add takes a unit's objects, in install order, and makes tasks of those that ask for more.
func (r *resolver) add(unit *Unit, objects []manifest.Object) error {
	if err := manifest.Check(objects); err != nil {
		return err
	}
	var tasks []*task
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(unit.Namespace)
		}
		if encrypted(object) {
			if r.encrypted[object.Identity()] = dataOf(object); withPlaceholders(object) {
				r.Secrets.Learn(object.Unstructured)
				unit.Objects = append(unit.Objects, object)
			} else {
				r.skipObject(object, skipf("it is encrypted with SOPS"))
			}
			continue
		}
		if err := checkKind(object); err != nil {
			r.skip(object.String(), object.Source, err)
			continue
		}
		if generates[object.Identity().Kind] {
			r.skip(object.String(), object.Source, skipf("what a %s generates is not followed", object.GetKind()))
		}
		r.Secrets.Learn(object.Unstructured)
		first, seen := r.known[object.Identity()]
		if !seen {
			r.known[object.Identity()], r.fromUser[object.Identity()] = object, r.usersOwn
		}
		switch {
		case !Instructs(object):
			unit.Objects = append(unit.Objects, object)
		case !Deploys(object):
			r.listUnfollowed(object)
		case seen && object.Identity() != r.root && !askAlike(first, object):
			r.skip(object.String(), object.Source, skipf("it differs from the one of that name at %s, which is followed", first.Source))
		case !seen:
			t := &task{object, []*Unit{unit}, dependenciesOf(object), r.usersOwn}
			tasks, r.pendingByID[object.Identity()] = append(tasks, t), t
		}
	}
	// They go first, since whatever depends on the unit depends on them too.
	r.prefetch(tasks)
	r.pending, r.Units = append(tasks, r.pending...), append(r.Units, unit)
	return nil
}

func (t *task) unit() *Unit {
	return &Unit{Title: t.String(), Name: t.GetName(), Source: t.Source, after: t.after}
}

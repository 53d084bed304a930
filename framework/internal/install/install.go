package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/gitops"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// ErrUnusable marks an input that cannot be used on this cluster, whatever its version.
var ErrUnusable = exit.Usagef("unusable input")

// Install installs the entries in order, each ready before the next. An object
// that the server refuses is not an error here: its own results say so.
func (in *Installation) Install(ctx context.Context) error {
	definedThen := map[string]int{}
	for n, e := range in.Entries {
		in.Say("installing " + e.Label())
		if err := in.ensureNamespace(ctx, e.Namespace); err != nil {
			return err
		}
		switch err := in.put(ctx, e, e.First, false); {
		case err == nil:
		case e.GitOps != "" && in.Status.Managed && ctx.Err() == nil && exit.Class(err) == exit.Failed:
			in.notInstalled[e.Name] = err // Flux and Argo CD, too, go on with the others.
			definedThen[e.Name] = len(in.trackedDefinitions())
		default:
			return fmt.Errorf("%s: %w", e.Label(), err)
		}
		if later := in.Entries[n+1:]; len(later) > 0 {
			// A later process may be what makes this entry's custom resources ready.
			operatorFollows := slices.ContainsFunc(later, func(e input.Entry) bool { return e.Exec != "" })
			in.awaitReady(ctx, in.where(func(o *Object) bool { return o.Entry == e.Name && (!o.Custom() || !operatorFollows) }))
		}
	}
	if err := in.installAgain(ctx, definedThen); err != nil {
		return err
	}
	if err := in.checkServed(); err != nil {
		return err
	}
	return in.watchNamespaces(ctx)
}

// installAgain is for what may have lacked a CRD that a later entry of its GitOps folder defines. Flux and Argo CD, too, try again.
// definedThen has the number of definitions with which each entry failed.
func (in *Installation) installAgain(ctx context.Context, definedThen map[string]int) error {
	entries := map[string]input.Entry{}
	for _, e := range in.Entries {
		entries[e.Name] = e
		if in.notInstalled[e.Name] == nil || definedThen[e.Name] == len(in.trackedDefinitions()) {
			continue
		}
		if in.put(ctx, e, e.First, false) == nil { // Otherwise the first error says why.
			delete(in.notInstalled, e.Name)
			in.awaitReady(ctx, in.where(func(o *Object) bool { return o.Entry == e.Name }))
		}
	}
	definitions := in.trackedDefinitions()
	for _, o := range in.Objects {
		if o.Cause == nil || o.Cause.Reason != refusal.NoAPIGroup {
			continue
		}
		e, read := entries[o.Entry], manifest.Object{Unstructured: o.Manifest, Source: o.Source}
		if o.withhold(in.whyWithheld(ctx, e, o.Manifest, definitions)); o.Withheld != "" {
			continue
		}
		o.Ref = in.refOf(ctx, e, read) // Its scope was not known.
		o.adopt(read, e.First)
		if err := in.putObject(ctx, o, o.Manifest); err != nil {
			return err
		}
	}
	in.assignTitles()
	return cmp.Or(context.Cause(ctx), in.checkpoint())
}

func (in *Installation) where(keep func(*Object) bool) []*Object {
	return slices.DeleteFunc(slices.Clone(in.Objects), func(o *Object) bool { return !keep(o) })
}

func (in *Installation) byRef() map[history.Ref]*Object {
	objects := make(map[history.Ref]*Object, len(in.Objects))
	for _, o := range in.Objects {
		objects[o.Ref] = o
	}
	return objects
}

func (in *Installation) put(ctx context.Context, e input.Entry, r input.Release, upgrade bool) error {
	defer in.assignTitles()
	in.current[e.Name] = r
	switch {
	case r.Copy != nil:
		return in.restore(ctx, e, r)
	case r.IsHelmRelease():
		return in.putChart(ctx, e, r, upgrade)
	case r.Setup != "":
		ran, err := in.Run(ctx, Command{Line: r.Setup, Name: "setup-" + e.Name})
		return cmp.Or(err, ran.Failure)
	case r.Exec != "":
		spec := addon.Spec{Name: e.Name, Source: addon.Exec, Argument: r.Exec, Dir: in.Plan.WorkDir}
		if len(e.Serves) > 0 {
			spec.Serves, spec.ReadyTimeout, spec.WebhookPort = e.Serves, in.ReadyTimeout, e.WebhookPort
		}
		if e.ServiceAccount != "" {
			spec.ServiceAccount = in.namespaceOf(e, history.Ref{}) + "/" + e.ServiceAccount
		}
		_, err := control.StartAddon.Do(ctx, in.Supervisor, spec)
		return err
	}
	objects, err := in.manifestsOf(ctx, e, r)
	if err != nil {
		return err
	}
	var sync waves
	dropped, err := in.track(ctx, e, r, objects, func(o *Object, previous *unstructured.Unstructured) error {
		if r.Argo {
			in.enterWave(ctx, &sync, o)
		}
		return in.putObject(ctx, o, previous)
	})
	for _, o := range slices.Backward(dropped) {
		err = errors.Join(err, in.remove(ctx, o))
	}
	return err
}

func (in *Installation) putObject(ctx context.Context, o *Object, previous *unstructured.Unstructured) error {
	if o.Withheld != "" {
		return nil
	}
	if err := in.ensureNamespace(ctx, o.Namespace); err != nil {
		o.Refused = "its namespace could not be created: " + err.Error()
		return context.Cause(ctx)
	}
	var live *unstructured.Unstructured
	var err error
	isFirst := o.Created == "" && !o.Shared
	if isFirst && (o.Manager == "" || !in.Status.Managed) {
		live, err = in.Server.Create(ctx, in.marked(o.Manifest), &o.Object, observe.ForReal)
	} else { // A second create would collide with the object's own port or quota.
		live, err = in.Server.Apply(ctx, &o.Object, previous, nil, observe.ForReal)
	}
	switch {
	case refusal.Is(err, refusal.UnknownField) && !o.Normalized && gitops.Normalize(o.Manager, o.Manifest):
		o.Normalized = true
		return in.putObject(ctx, o, previous)
	case err == nil && in.Status.Managed && o.Manager != "" && o.Created == "" && slices.ContainsFunc(live.GetManagedFields(), o.isOthers):
		o.Shared = true
	case err == nil:
		o.Created = live.GetUID()
	case o.Manager != "" && gitops.MayBePart(manifest.Object{Unstructured: o.Manifest}) && apierrors.HasStatusCause(err, metav1.CauseTypeFieldValueRequired):
		const reason = "it seems to be a part of an object that this cluster does not have"
		o.withhold(reason, new(refusal.Named(refusal.Unsupported, reason).Saying(reason)))
		return nil
	case apierrors.IsAlreadyExists(err) && in.Status.Managed:
		live, err = in.Server.Apply(ctx, &o.Object, previous, nil, observe.ForReal)
	case apierrors.IsAlreadyExists(err):
		if o.Watched, o.Manifest = true, nil; o.Is("", "Namespace") {
			in.follow(o, nil)
			return nil
		}
		return fmt.Errorf("%w: %s exists already, and verify changes nothing that it did not create: watch it with --watch-namespace", ErrUnusable, o.Ref)
	}
	if ctx.Err() != nil {
		o.Refused = "its install was interrupted"
		return context.Cause(ctx)
	}
	if err == nil {
		if o.Entry != "" { // From the server's own answer, before any controller can have written to it.
			in.follow(o, live)
		}
		err = in.awaitUsable(ctx, o)
	}
	if err != nil {
		o.Refused, o.Cause = err.Error(), new(refusal.Classify(err))
	}
	return nil
}

// Put installs objects that are not the user's, and are not checked. Unlike the other methods it may be called side by side.
func (in *Installation) Put(ctx context.Context, namespace string, objects []*unstructured.Unstructured) error {
	in.putting.Lock()
	defer in.putting.Unlock()
	for _, u := range objects {
		object := manifest.Object{Unstructured: u}
		o := &Object{Object: observe.Object{Ref: in.refOf(ctx, input.Entry{Entry: plan.Entry{Namespace: namespace}}, object)}}
		o.adopt(object, input.Release{})
		o.Lenient = true
		if err := in.putObject(ctx, o, o.Manifest); err != nil || o.Refused != "" {
			return cmp.Or(err, fmt.Errorf("applying %s: %s", o.Ref, o.Refused))
		}
	}
	return nil
}

// createdBy is the annotation by which a later phase of verify knows an object whose UID a killed one could not store.
const createdBy = "skewwalk.local/created-by"

func (in *Installation) marked(u *unstructured.Unstructured) *unstructured.Unstructured {
	if !in.Status.Managed {
		u = u.DeepCopy()
		_ = unstructured.SetNestedField(u.Object, in.Status.RunID, "metadata", "annotations", createdBy) // The server refuses bad metadata.
	}
	return u
}

// awaitUsable waits for what the objects after this one depend on.
func (in *Installation) awaitUsable(ctx context.Context, o *Object) error {
	switch {
	case o.Is("apiextensions.k8s.io", "CustomResourceDefinition"):
		return in.Server.Clients.AwaitCRD(ctx, o.Name)
	case o.Is("", "Namespace"):
		return await.Within(ctx, in.ReadyTimeout, func(ctx context.Context) error {
			return in.Server.Clients.Get(ctx, client.ObjectKey{Namespace: o.Name, Name: "default"}, &corev1.ServiceAccount{})
		})
	}
	return nil
}

// remove deletes an object if it is the very one that this run created.
func (in *Installation) remove(ctx context.Context, o *Object) error {
	if o.Created == "" && !o.Watched && !in.Status.Managed {
		live, err := in.Server.Get(ctx, o.Ref, o.Version)
		if err == nil && live.GetAnnotations()[createdBy] == in.Status.RunID {
			o.Created = live.GetUID()
		}
	}
	if o.Created == "" {
		return nil
	}
	return in.Server.Delete(ctx, &o.Object, o.Created)
}

// Uninstall removes what was installed, last first.
func (in *Installation) Uninstall(ctx context.Context) error {
	var errs []error
	for _, e := range slices.Backward(in.Entries) {
		if slices.Contains(in.Releases, e.Name) && e.First.IsHelmRelease() {
			errs = append(errs, in.helm(ctx, e, e.First).Uninstall(*e.First.Chart))
		}
		for _, o := range slices.Backward(in.where(func(o *Object) bool { return o.Entry == e.Name })) {
			errs = append(errs, in.remove(ctx, o))
		}
	}
	return errors.Join(errs...)
}

package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// ErrUnusable marks an input that cannot be used on this cluster, whatever its version.
var ErrUnusable = exit.Usagef("unusable input")

// Install installs the entries in order, each ready before the next. An object
// that the server refuses is not an error here: its own results say so.
func (in *Installation) Install(ctx context.Context) error {
	for n, e := range in.Entries {
		in.Say("installing " + e.Name)
		if err := in.ensureNamespace(ctx, e.Namespace); err != nil {
			return err
		}
		if err := in.put(ctx, e, e.First, false); err != nil {
			in.LearnLiveSecrets(ctx)
			return in.Secrets.ScrubError(fmt.Errorf("%s: %w", e.Name, err))
		}
		if later := in.Entries[n+1:]; len(later) > 0 {
			// A later process may be what makes this entry's custom resources ready.
			operatorFollows := slices.ContainsFunc(later, func(e input.Entry) bool { return e.Exec != "" })
			in.awaitReady(ctx, in.where(func(o *Object) bool { return o.Entry == e.Name && (!o.Custom() || !operatorFollows) }))
		}
	}
	return in.watchNamespaces(ctx)
}

// Upgrade moves an entry to its next release, or back in a rollback. It writes as
// a user of its own, so that it explains only what it really changed.
func (in *Installation) Upgrade(ctx context.Context, step skew.Step) error {
	in.Status.StageID, in.Status.Step = step.ID(), step
	status, user, err := in.as(ctx, "upgrade-"+step.Entry, filepath.Join(in.TempDir, "upgrade"))
	if err == nil {
		err = in.connect(status)
	}
	if err != nil {
		return err
	}
	defer in.Recorder.Log.Begin(history.Effect{Kind: history.Upgrades, By: "the upgrade of " + step.Entry, User: user})()
	e := in.Entries[slices.IndexFunc(in.Entries, func(e input.Entry) bool { return e.Name == step.Entry })]
	target := e.Second
	if step.Rollback {
		target = e.First
	}
	return in.Secrets.ScrubError(in.put(ctx, e, target, true))
}

func (in *Installation) where(keep func(*Object) bool) []*Object {
	return slices.DeleteFunc(slices.Clone(in.Objects), func(o *Object) bool { return !keep(o) })
}

func (in *Installation) put(ctx context.Context, e input.Entry, r input.Release, upgrade bool) error {
	defer in.entitle()
	switch {
	case r.Helm != nil:
		return in.putChart(ctx, e, *r.Helm, upgrade)
	case r.Setup != "":
		ran, err := in.Run(ctx, Command{Line: r.Setup, Name: "setup-" + e.Name})
		return cmp.Or(err, ran.Failure)
	case r.Exec != "":
		spec := addon.Spec{Name: e.Name, Source: addon.Exec, Argument: r.Exec, Dir: in.Plan.WorkDir}
		if e.ServiceAccount != "" {
			spec.ServiceAccount = in.namespaceOf(e, history.Ref{}) + "/" + e.ServiceAccount
		}
		_, err := control.StartAddon.Do(ctx, in.Supervisor, spec)
		return err
	}
	dropped, err := in.track(e, r.Objects, func(o *Object, previous *unstructured.Unstructured) error { return in.putObject(ctx, o, previous) })
	for _, o := range slices.Backward(dropped) {
		err = errors.Join(err, in.Remove(ctx, o))
	}
	return err
}

// track makes read the entry's objects, calling install for each in order with
// the manifest that it had before. It returns those that the entry no longer has.
func (in *Installation) track(e input.Entry, read []manifest.Object, install func(o *Object, previous *unstructured.Unstructured) error) ([]*Object, error) {
	earlier := map[history.Ref]*Object{}
	for _, o := range in.where(func(o *Object) bool { return o.Entry == e.Name }) {
		earlier[o.Ref] = o
	}
	for _, r := range read {
		id := history.RefOf(r.Unstructured)
		if id.Namespace = in.namespaceOf(e, id); !in.namespaced(r.Unstructured) {
			id.Namespace = ""
		}
		o, known := earlier[id]
		if delete(earlier, id); !known {
			o = &Object{Ref: id, Entry: e.Name}
			in.Objects = append(in.Objects, o)
		}
		previous := o.Manifest
		in.Secrets.Learn(r.Unstructured)
		o.adopt(r.Unstructured, e.Helm != nil)
		o.Withheld, o.Refused, o.Unready, o.NoNewPods = in.whyWithheld(o.Manifest), "", false, false
		if err := install(o, cmp.Or(previous, o.Manifest)); err != nil {
			return nil, err
		}
		if !o.Installed() {
			in.Recorder.Drop(o.Ref)
		}
		if err := in.checkpoint(); err != nil {
			return nil, err
		}
	}
	dropped := in.where(func(o *Object) bool { return earlier[o.Ref] == o })
	in.Objects = in.where(func(o *Object) bool { return earlier[o.Ref] != o })
	for _, o := range dropped {
		in.Recorder.Drop(o.Ref)
	}
	return dropped, nil
}

func (in *Installation) namespaceOf(e input.Entry, id history.Ref) string {
	return cmp.Or(id.Namespace, e.Namespace, metav1.NamespaceDefault)
}

func (in *Installation) namespaced(u *unstructured.Unstructured) bool {
	resource, err := in.Server.lookUp(u.GroupVersionKind())
	return err != nil || resource.Namespaced
}

// adopt takes a manifest, less what "kubectl get -o yaml" adds to one.
func (o *Object) adopt(read *unstructured.Unstructured, FromHelm bool) {
	read = read.DeepCopy() // The input may serve further runs.
	o.Manifest, o.FromHelm, o.Version = read, FromHelm, read.GroupVersionKind().Version
	read.SetNamespace(o.Namespace)
	for _, key := range []string{"resourceVersion", "uid", "creationTimestamp", "generation", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(read.Object, "metadata", key)
	}
	if !o.Custom() {
		delete(read.Object, "status")
	}
}

func (in *Installation) putObject(ctx context.Context, o *Object, previous *unstructured.Unstructured) error {
	if o.Withheld != "" {
		return nil
	}
	var live *unstructured.Unstructured
	var err error
	if o.Created == "" {
		live, err = in.Server.CreateFrom(ctx, o, o.Manifest, ForReal)
	} else { // A second create would collide with the object's own port or quota.
		live, err = in.Server.ApplyAgain(ctx, o, previous, ForReal)
	}
	switch {
	case err == nil:
		o.Created = live.GetUID()
	case apierrors.IsAlreadyExists(err) && in.Status.Managed:
		live, err = in.Server.ApplyAgain(ctx, o, previous, ForReal)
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
		// From the server's own answer, before any controller can have written to it.
		in.follow(o, live)
		err = in.awaitUsable(ctx, o)
	}
	if err != nil {
		o.Refused = in.Secrets.ScrubAbout(o.Manifest, err.Error())
	}
	return nil
}

// awaitUsable waits for what the objects after this one depend on.
func (in *Installation) awaitUsable(ctx context.Context, o *Object) error {
	switch {
	case o.Is("apiextensions.k8s.io", "CustomResourceDefinition"):
		return in.Server.AwaitCRD(ctx, o.Name)
	case o.Is("", "Namespace"):
		return await.Within(ctx, in.ReadyTimeout, func(ctx context.Context) error {
			return in.Server.Get(ctx, client.ObjectKey{Namespace: o.Name, Name: "default"}, &corev1.ServiceAccount{})
		})
	}
	return nil
}

// ensureNamespace creates an entry's namespace, unless its manifests do.
func (in *Installation) ensureNamespace(ctx context.Context, name string) error {
	inManifests := slices.ContainsFunc(in.Entries, func(e input.Entry) bool {
		return slices.ContainsFunc(e.First.Objects, func(o manifest.Object) bool { return o.GetKind() == "Namespace" && o.GetName() == name })
	})
	if name == "" || (inManifests && !in.Status.Managed) {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{kube.RunLabel: in.Status.RunID}}}
	return client.IgnoreAlreadyExists(in.Server.CreateNamespace(ctx, namespace))
}

// Remove deletes an object if it is the very one that this run created.
func (in *Installation) Remove(ctx context.Context, o *Object) error {
	if o.Created == "" {
		return nil
	}
	resource, err := in.Server.AnyVersion(o)
	if err == nil {
		err = resource.Delete(ctx, o.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &o.Created}, PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	if err == nil || kube.IsGone(err) || errors.Is(err, ErrNotServed) {
		return nil
	}
	return fmt.Errorf("removing %s: %w", o.Ref, err)
}

// Uninstall removes what was installed, last first.
func (in *Installation) Uninstall(ctx context.Context) error {
	var errs []error
	for _, e := range slices.Backward(in.Entries) {
		if slices.Contains(in.Releases, e.Name) {
			if _, err := in.helm(ctx, e, "uninstall", e.Helm.Release); !noSuchRelease(err) {
				errs = append(errs, err)
			}
		}
		for _, o := range slices.Backward(in.where(func(o *Object) bool { return o.Entry == e.Name })) {
			errs = append(errs, in.Remove(ctx, o))
		}
	}
	return in.Secrets.ScrubError(errors.Join(errs...))
}

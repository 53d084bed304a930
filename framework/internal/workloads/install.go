package workloads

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

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// ErrUnusable marks an input that cannot be used on this cluster, whatever its version.
var ErrUnusable = errors.New("unusable input")

// Install installs the entries in order, each ready before the next. An object
// that the server refuses is not an error here: its own results say so.
func (s *Session) Install(ctx context.Context, status control.Status) error {
	if err := s.enter(status); err != nil {
		return err
	}
	for n, e := range s.inputs.entries {
		s.Say("installing " + e.Name)
		if err := s.ensureNamespace(ctx, e.Namespace); err != nil {
			return err
		}
		if err := s.put(ctx, e, e.first, false); err != nil {
			s.learnLiveSecrets(ctx)
			return s.secrets.scrubError(fmt.Errorf("%s: %w", e.Name, err))
		}
		if later := s.inputs.entries[n+1:]; len(later) > 0 {
			// A later process may be what makes this entry's custom resources ready.
			operatorFollows := slices.ContainsFunc(later, func(e entry) bool { return e.Exec != "" })
			s.awaitReady(ctx, s.where(func(o *object) bool { return o.Entry == e.Name && (!o.custom() || !operatorFollows) }))
		}
	}
	return s.watchNamespaces(ctx)
}

// Upgrade moves an entry to its next release, or back in a rollback.
func (s *Session) Upgrade(ctx context.Context, step skew.Step) error {
	if err := s.enter(s.status); err != nil {
		return err
	}
	s.status.StageID, s.status.Step = step.ID(), step
	e := s.inputs.entries[slices.IndexFunc(s.inputs.entries, func(e entry) bool { return e.Name == step.Entry })]
	target := e.next
	if step.Rollback {
		target = e.first
	}
	return s.secrets.scrubError(s.put(ctx, e, target, true))
}

func (s *Session) where(keep func(*object) bool) []*object {
	return slices.DeleteFunc(slices.Clone(s.Objects), func(o *object) bool { return !keep(o) })
}

func (s *Session) put(ctx context.Context, e entry, r release, upgrade bool) error {
	defer func() { entitle(s.Objects) }()
	switch {
	case r.Helm != nil:
		return s.putChart(ctx, e, *r.Helm, upgrade)
	case r.Setup != "":
		_, err := s.runCommand(ctx, r.Setup, "setup-"+e.Name)
		return err
	case r.Exec != "":
		spec := control.AddonSpec{Name: e.Name, Source: addon.Exec, Argument: r.Exec, Dir: s.Plan.WorkDir}
		if e.ServiceAccount != "" {
			spec.ServiceAccount = s.namespaceOf(e, identity{}) + "/" + e.ServiceAccount
		}
		_, err := control.StartAddon.Do(ctx, s.Supervisor, spec)
		return err
	}
	dropped, err := s.track(e, r.objects, func(o *object, previous *unstructured.Unstructured) error { return s.putObject(ctx, o, previous) })
	for _, o := range slices.Backward(dropped) {
		err = errors.Join(err, s.remove(ctx, o))
	}
	return err
}

// track makes read the entry's objects, calling install for each in order with
// the manifest that it had before. It returns those that the entry no longer has.
func (s *Session) track(e entry, read []manifest.Object, install func(o *object, previous *unstructured.Unstructured) error) ([]*object, error) {
	earlier := map[identity]*object{}
	for _, o := range s.where(func(o *object) bool { return o.Entry == e.Name }) {
		earlier[o.identity] = o
	}
	for _, r := range read {
		id := identityOf(r.Unstructured)
		if id.Namespace = s.namespaceOf(e, id); !s.namespaced(r.Unstructured) {
			id.Namespace = ""
		}
		o, known := earlier[id]
		if delete(earlier, id); !known {
			o = &object{identity: id, Entry: e.Name}
			s.Objects = append(s.Objects, o)
		}
		previous := o.manifest
		s.secrets.learn(r.Unstructured)
		o.adopt(r.Unstructured, e.Helm != nil)
		o.Withheld, o.Refused, o.Last, o.Unready, o.NoNewPods = s.whyWithheld(o.manifest), "", nil, false, false
		if err := install(o, cmp.Or(previous, o.manifest)); err != nil {
			return nil, err
		}
		if err := s.checkpoint(); err != nil {
			return nil, err
		}
	}
	dropped := s.where(func(o *object) bool { return earlier[o.identity] == o })
	s.Objects = s.where(func(o *object) bool { return earlier[o.identity] != o })
	return dropped, nil
}

func (s *Session) namespaceOf(e entry, id identity) string {
	return cmp.Or(id.Namespace, e.Namespace, metav1.NamespaceDefault)
}

func (s *Session) namespaced(u *unstructured.Unstructured) bool {
	resource, err := s.server.lookUp(u.GroupVersionKind())
	return err != nil || resource.Namespaced
}

// adopt takes a manifest, less what "kubectl get -o yaml" adds to one.
func (o *object) adopt(read *unstructured.Unstructured, fromHelm bool) {
	read = read.DeepCopy() // The input may serve further runs.
	o.manifest, o.fromHelm, o.Version = read, fromHelm, read.GroupVersionKind().Version
	read.SetNamespace(o.Namespace)
	for _, key := range []string{"resourceVersion", "uid", "creationTimestamp", "generation", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(read.Object, "metadata", key)
	}
	if !o.custom() {
		delete(read.Object, "status")
	}
}

func (s *Session) putObject(ctx context.Context, o *object, previous *unstructured.Unstructured) error {
	if o.Withheld != "" {
		return nil
	}
	var live *unstructured.Unstructured
	var err error
	if o.Created == "" {
		live, err = s.server.create(ctx, o, o.manifest, forReal)
	} else { // A second create would collide with the object's own port or quota.
		live, err = s.server.apply(ctx, o, previous, forReal)
	}
	switch {
	case err == nil:
		o.Created = live.GetUID()
	case apierrors.IsAlreadyExists(err) && s.status.Managed:
		live, err = s.server.apply(ctx, o, previous, forReal)
	case apierrors.IsAlreadyExists(err):
		if o.Watched, o.manifest = true, nil; o.is("", "Namespace") {
			return nil
		}
		return fmt.Errorf("%w: %s exists already, and verify changes nothing that it did not create: watch it with --watch-namespace", ErrUnusable, o.identity)
	}
	if ctx.Err() != nil {
		o.Refused = "its install was interrupted"
		return context.Cause(ctx)
	}
	if err == nil {
		// From the server's own answer, before any controller can have written to it.
		o.Last = &sighting{UID: live.GetUID(), APIVersion: live.GetAPIVersion(), Fields: s.fieldsOf(o, live)}
		err = s.awaitUsable(ctx, o)
	}
	if err != nil {
		o.Refused = s.secrets.scrubAbout(o, err.Error())
	}
	return nil
}

// awaitUsable waits for what the objects after this one depend on.
func (s *Session) awaitUsable(ctx context.Context, o *object) error {
	switch {
	case o.is("apiextensions.k8s.io", "CustomResourceDefinition"):
		return s.server.AwaitCRD(ctx, o.Name)
	case o.is("", "Namespace"):
		return await.Within(ctx, s.ReadyTimeout, func(ctx context.Context) error {
			return s.server.Get(ctx, client.ObjectKey{Namespace: o.Name, Name: "default"}, &corev1.ServiceAccount{})
		})
	}
	return nil
}

// ensureNamespace creates an entry's namespace, unless its manifests do.
func (s *Session) ensureNamespace(ctx context.Context, name string) error {
	inManifests := slices.ContainsFunc(s.inputs.entries, func(e entry) bool {
		return slices.ContainsFunc(e.first.objects, func(o manifest.Object) bool { return o.GetKind() == "Namespace" && o.GetName() == name })
	})
	if name == "" || (inManifests && !s.status.Managed) {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{kube.RunLabel: s.status.RunID}}}
	return client.IgnoreAlreadyExists(s.server.CreateNamespace(ctx, namespace))
}

// remove deletes an object if it is the very one that this run created.
func (s *Session) remove(ctx context.Context, o *object) error {
	if o.Created == "" {
		return nil
	}
	resource, err := s.server.anyVersion(o)
	if err == nil {
		err = resource.Delete(ctx, o.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &o.Created}, PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	if err == nil || kube.IsGone(err) || errors.Is(err, errNotServed) {
		return nil
	}
	return fmt.Errorf("removing %s: %w", o.identity, err)
}

// Uninstall removes what the session installed, last first.
func (s *Session) Uninstall(ctx context.Context) error {
	var errs []error
	for _, e := range slices.Backward(s.inputs.entries) {
		if slices.Contains(s.Releases, e.Name) {
			if _, err := s.helm(ctx, e, "uninstall", e.Helm.Release); !noSuchRelease(err) {
				errs = append(errs, err)
			}
		}
		for _, o := range slices.Backward(s.where(func(o *object) bool { return o.Entry == e.Name })) {
			errs = append(errs, s.remove(ctx, o))
		}
	}
	return s.secrets.scrubError(errors.Join(errs...))
}

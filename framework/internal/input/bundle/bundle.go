// Package bundle reads an operator bundle, and gives the objects that OLM would install for it.
package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// Namespace is for a bundle that is given none.
const Namespace = "operators"

// Bundle is one release of an operator.
type Bundle struct {
	CSV operatorsv1alpha1.ClusterServiceVersion
	// Source is the file and line of the CSV.
	Source string

	throughOLM bool
}

// Options say how a bundle is installed.
type Options struct {
	Namespace string
	// ThroughOLM leaves the Deployments and the webhooks to OLM.
	ThroughOLM bool
}

// Read returns a bundle, and its objects in install order. It uses our own reader, which gives lines and takes every encoding.
func Read(ctx context.Context, dir string, options Options) (*Bundle, []manifest.Object, error) {
	if _, err := os.Stat(filepath.Join(dir, "manifests")); err != nil {
		return nil, nil, fmt.Errorf("%s is no operator bundle: name the folder that holds manifests/", dir)
	}
	objects, err := manifest.Load(ctx, filepath.Join(dir, "manifests"))
	if err != nil {
		return nil, nil, err
	}
	isCSV := func(o manifest.Object) bool { return o.GetKind() == operatorsv1alpha1.ClusterServiceVersionKind }
	n := slices.IndexFunc(objects, isCSV)
	if n < 0 || slices.ContainsFunc(objects[n+1:], isCSV) {
		return nil, nil, fmt.Errorf("%s is no operator bundle: its manifests must hold exactly one ClusterServiceVersion", dir)
	}
	csv, b := objects[n], &Bundle{Source: objects[n].Source, throughOLM: options.ThroughOLM}
	r := &rendering{Bundle: b, Options: options, objects: slices.Delete(objects, n, n+1)}
	if r.err = runtime.DefaultUnstructuredConverter.FromUnstructured(csv.Object, &b.CSV); r.err == nil {
		r.render(csv)
	}
	if r.err != nil {
		return nil, nil, fmt.Errorf("%s: %w", b.Source, r.err)
	}
	return b, r.objects, nil
}

// rendering keeps the first error.
type rendering struct {
	*Bundle
	Options
	objects []manifest.Object
	err     error
}

func (r *rendering) render(csv manifest.Object) {
	if r.err = r.validate(r.objects); r.err != nil {
		return
	}
	r.addRights()
	if r.ThroughOLM {
		r.add(operatorsv1.SchemeGroupVersion.WithKind("OperatorGroup"), &operatorsv1.OperatorGroup{
			ObjectMeta: metav1.ObjectMeta{Name: r.Namespace}, Spec: operatorsv1.OperatorGroupSpec{TargetNamespaces: r.targets()},
		})
		r.objects = append(r.objects, csv)
	} else {
		r.addDeployments()
		r.addUsersRights()
	}
	manifest.Sort(r.objects)
	samples, err := manifest.Decode("its alm-examples", []byte(cmp.Or(strings.TrimSpace(r.CSV.Annotations["alm-examples"]), "[]")))
	r.err = cmp.Or(r.err, err, manifest.Check(samples))
	for n := range samples {
		samples[n].Source = r.Source
	}
	seen := map[manifest.Identity]bool{}
	r.objects = slices.DeleteFunc(append(r.objects, samples...), func(o manifest.Object) bool {
		o.SetNamespace(r.Namespace) // Cluster-scoped kinds lose it again at install.
		defer func() { seen[o.Identity()] = true }()
		return seen[o.Identity()] // Samples often share a name, and a bundle may have its own ServiceAccount.
	})
}

// targets is nil, for all namespaces, if the operator supports that.
func (r *rendering) targets() []string {
	if r.mode() == operatorsv1alpha1.InstallModeTypeAllNamespaces {
		return nil
	}
	return []string{r.Namespace}
}

func (r *rendering) add(kind schema.GroupVersionKind, typed runtime.Object) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	delete(content, "status")
	u := &unstructured.Unstructured{Object: content}
	if r.err = cmp.Or(r.err, err); err == nil {
		u.SetGroupVersionKind(kind)
		r.objects = append(r.objects, manifest.Object{Unstructured: u, Source: r.Source})
	}
}

// Follows says why OLM would not upgrade an earlier release to this one, or is nil.
func (b *Bundle) Follows(earlier *Bundle) error {
	if mode := earlier.mode(); slices.Contains(earlier.modes(), mode) && !slices.Contains(b.modes(), mode) {
		return fmt.Errorf("OLM would not upgrade %s to %s, which no longer supports the install mode %s", earlier.CSV.Name, b.CSV.Name, mode)
	}
	spec, skipRange := b.CSV.Spec, b.CSV.Annotations["olm.skipRange"]
	if spec.Replaces == earlier.CSV.Name || slices.Contains(spec.Skips, earlier.CSV.Name) {
		return nil
	}
	inRange, err := semver.ParseRange(skipRange)
	switch {
	case skipRange != "" && err != nil:
		return fmt.Errorf("the olm.skipRange of %s cannot be read: %w", b.CSV.Name, err)
	case skipRange != "" && inRange(earlier.CSV.Spec.Version.Version):
		return nil
	case spec.Replaces+skipRange == "" && len(spec.Skips) == 0:
		return ErrNoEdge
	}
	return fmt.Errorf("OLM would not upgrade %s to %s, which replaces %q, skips %q and has the skipRange %q",
		earlier.CSV.Name, b.CSV.Name, spec.Replaces, spec.Skips, skipRange)
}

// OLMCallsItsPodsFor reports whether OLM installs a webhook for one of the bundle's own API groups.
func (b *Bundle) OLMCallsItsPodsFor(group string) bool {
	return b.throughOLM && !manifest.BuiltIn(group) && slices.ContainsFunc(b.CSV.Spec.WebhookDefinitions, func(w operatorsv1alpha1.WebhookDescription) bool {
		return slices.ContainsFunc(w.Rules, func(rule admissionv1.RuleWithOperations) bool { return slices.Contains(rule.APIGroups, group) }) ||
			slices.ContainsFunc(w.ConversionCRDs, func(name string) bool { return strings.HasSuffix(name, "."+group) })
	})
}

// ErrNoEdge means that a bundle leaves its upgrades to its catalog.
var ErrNoEdge = errors.New("it names no release that it replaces or skips, so its catalog decides")

// Supports says why OLM would not install the bundle on a release, or is nil.
func (b *Bundle) Supports(release skew.Version) error {
	if b.CSV.Spec.MinKubeVersion == "" {
		return nil
	}
	least, err := semver.ParseTolerant(b.CSV.Spec.MinKubeVersion)
	if err != nil {
		return fmt.Errorf("the minKubeVersion of %s cannot be read: %w", b.CSV.Name, err)
	}
	if (semver.Version{Major: 1, Minor: uint64(release.Minor), Patch: uint64(max(release.Patch, 0))}).LT(least) {
		return fmt.Errorf("%s needs Kubernetes %s or later, and the API server is %s", b.CSV.Name, least, release)
	}
	return nil
}

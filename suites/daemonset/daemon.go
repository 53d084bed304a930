package daemonset

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

const (
	nameLabel    = "app"
	releaseLabel = "release"
)

// daemon is a DaemonSet of the agent in the spec's namespace.
type daemon struct {
	f    *framework.Framework
	name string
}

func (d daemon) key() client.ObjectKey {
	return client.ObjectKey{Namespace: d.f.Namespace, Name: d.name}
}

func (d daemon) template(release string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{nameLabel: d.name, releaseLabel: release}},
		Spec:       d.f.AgentPod(release),
	}
}

// create makes the DaemonSet at release v1.
func (d daemon) create(ctx context.Context, changes ...func(*appsv1.DaemonSetSpec)) *appsv1.DaemonSet {
	GinkgoHelper()
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: d.name}, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{nameLabel: d.name}}, Template: d.template("v1"),
	}}
	for _, change := range changes {
		change(&set.Spec)
	}
	d.f.Create(ctx, set)
	return set
}

func (d daemon) get(ctx context.Context) *appsv1.DaemonSet {
	GinkgoHelper()
	set := &appsv1.DaemonSet{}
	Expect(d.f.Client.Get(ctx, d.key(), set)).To(Succeed())
	return set
}

// change patches the spec, so that it cannot conflict with a status write.
func (d daemon) change(ctx context.Context, change func(*appsv1.DaemonSetSpec)) {
	GinkgoHelper()
	before := d.get(ctx)
	after := before.DeepCopy()
	change(&after.Spec)
	Expect(d.f.Client.Patch(ctx, after, client.MergeFrom(before))).To(Succeed())
}

func (d daemon) toRelease(release string) func(*appsv1.DaemonSetSpec) {
	return func(spec *appsv1.DaemonSetSpec) { spec.Template = d.template(release) }
}

// toHeldRelease is toRelease with pods that stay unready until they are released.
func (d daemon) toHeldRelease(release string) func(*appsv1.DaemonSetSpec) {
	return func(spec *appsv1.DaemonSetSpec) {
		spec.Template = d.template(release)
		framework.HoldReadiness(&spec.Template.Spec)
	}
}

func (d daemon) selector() []client.ListOption {
	return []client.ListOption{client.InNamespace(d.f.Namespace), client.MatchingLabels{nameLabel: d.name}}
}

func (d daemon) pods(ctx context.Context, options ...client.ListOption) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := d.f.Client.List(ctx, &list, append(options, d.selector()...)...)
	return list.Items, err
}

// recentPods may lag, but spares the 100 ms that a current list can wait for
// etcd. It serves to wait for pods, never to show that nothing has happened.
func (d daemon) recentPods(ctx context.Context) ([]corev1.Pod, error) {
	return d.pods(ctx, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
}

// awaitPods waits for exactly one ready pod of the release on each of the nodes
// and none elsewhere, and for a status that agrees.
func (d daemon) awaitPods(ctx context.Context, release string, nodes []string) []corev1.Pod {
	GinkgoHelper()
	var pods []corev1.Pod
	d.f.Await(ctx, fmt.Sprintf("one ready %s pod on each of %v and no other", release, nodes), func(ctx context.Context) (err error) {
		pods, err = d.settled(ctx, release, nodes)
		return err
	})
	return pods
}

func (d daemon) settled(ctx context.Context, release string, nodes []string) ([]corev1.Pod, error) {
	pods, err := d.recentPods(ctx)
	if len(nodes) == 0 {
		pods, err = d.pods(ctx)
	}
	if err != nil {
		return nil, err
	}
	var covered []string
	for _, pod := range pods {
		if framework.PodReady(&pod) && pod.Labels[releaseLabel] == release {
			covered = append(covered, pod.Spec.NodeName)
		}
	}
	lacking, unwanted := sets.New(nodes...).Delete(covered...), sets.New(covered...).Delete(nodes...)
	switch {
	case lacking.Len() > 0:
		return pods, fmt.Errorf("there is none on %v: it has %s", sets.List(lacking), describe(pods))
	case unwanted.Len() > 0:
		return pods, fmt.Errorf("there is also one on %v: it has %s", sets.List(unwanted), describe(pods))
	case len(pods) != len(nodes):
		return pods, fmt.Errorf("it has %s", describe(pods))
	}
	var set appsv1.DaemonSet
	if err := d.f.Client.Get(ctx, d.key(), &set); err != nil {
		return pods, err
	}
	if s, n := set.Status, int32(len(nodes)); s.ObservedGeneration != set.Generation || s.DesiredNumberScheduled != n || s.NumberReady != n {
		return pods, fmt.Errorf("the pods are there, but at generation %d its status is %s", set.Generation, s.String())
	}
	return pods, nil
}

// awaitTurn proves that the controller has synced the DaemonSet as it is now.
// The controller reports a generation only after it has acted on it, and this
// field takes part in no revision.
func (d daemon) awaitTurn(ctx context.Context) *appsv1.DaemonSet {
	GinkgoHelper()
	d.change(ctx, func(spec *appsv1.DaemonSetSpec) { *spec.RevisionHistoryLimit++ })
	return d.awaitObserved(ctx)
}

func (d daemon) awaitObserved(ctx context.Context) *appsv1.DaemonSet {
	GinkgoHelper()
	set := &appsv1.DaemonSet{}
	d.f.Await(ctx, "the controller to observe DaemonSet "+d.name, func(ctx context.Context) error {
		if err := d.f.Client.Get(ctx, d.key(), set); err != nil || set.Status.ObservedGeneration == set.Generation {
			return err
		}
		return fmt.Errorf("it has observed generation %d of %d", set.Status.ObservedGeneration, set.Generation)
	})
	return set
}

func describe(pods []corev1.Pod) string {
	if len(pods) == 0 {
		return "no pods"
	}
	var lines []string
	for _, pod := range pods {
		lines = append(lines, pod.Labels[releaseLabel]+" "+framework.DescribePod(&pod))
	}
	return strings.Join(lines, "; ")
}

// identities returns each pod that is not being deleted as "node: name (UID)".
func identities(pods []corev1.Pod) []string {
	var found []string
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			found = append(found, fmt.Sprintf("%s: %s (%s)", pod.Spec.NodeName, pod.Name, pod.UID))
		}
	}
	slices.Sort(found)
	return found
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

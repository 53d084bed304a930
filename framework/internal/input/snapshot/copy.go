package snapshot

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/nodes"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// Options says what cluster the copy is for.
type Options struct {
	RealNodes bool
	// OwnControlPlanes says that the cluster has control-plane nodes of its own.
	OwnControlPlanes bool
	// Whole keeps every node and every replica.
	Whole bool
	// MostNodes is how many workers there can be.
	MostNodes int
	// Replaced holds the objects that other inputs define.
	Replaced map[manifest.Identity]bool
}

// Origin is what the source knew of an object, beside its content.
type Origin struct {
	Writers []Writer
	// Unhealthy says why it was not ready there.
	Unhealthy string
	Owners    []Owner
	// Doubt is a sentence, if the copy lacks something that may let its pods in.
	Doubt string
	// PodNodes, the number of nodes that its pods ran on, and PodsStartIn are set on a Service.
	PodNodes    int
	PodsStartIn time.Duration
}

// Owner is a reference whose UID is still the source's.
type Owner struct {
	metav1.OwnerReference
	Object history.Ref
}

// Copy is what a new cluster is to get.
type Copy struct {
	Index
	// Objects is in the order of their restoring.
	Objects []manifest.Object
	Origins map[history.Ref]*Origin
	// Left counts what Kubernetes and its controllers make by themselves.
	Left int
	// NotRestorable names objects by the reason.
	NotRestorable map[string][]string
	// Workers is empty if the nodes could not be read.
	Workers []nodes.Node
	// NoRoom names pods that would fit nowhere while their node is gone.
	NoRoom []string
	// Notes says how the copy was made smaller or harmless.
	Notes []string
}

// Copy works on the snapshot's own objects, so it can be called once.
func (s *Snapshot) Copy(options Options) (*Copy, error) {
	c := &Copy{Index: s.Index, Origins: map[history.Ref]*Origin{}, NotRestorable: map[string][]string{}}
	byUID := map[types.UID]history.Ref{}
	for _, o := range s.Objects {
		byUID[o.GetUID()] = history.RefOf(o.Unstructured)
	}
	doubt := s.doubt(options)
	for _, o := range s.Objects {
		origin := &Origin{Writers: takeWriters(o.Unstructured), Unhealthy: whyUnhealthy(o), Doubt: doubt}
		for _, owner := range o.GetOwnerReferences() {
			origin.Owners = append(origin.Owners, Owner{owner, byUID[owner.UID]})
		}
		c.Origins[history.RefOf(o.Unstructured)] = origin
	}
	reasons := map[*unstructured.Unstructured]string{}
	for _, o := range s.Objects {
		reasons[o.Unstructured] = whyNotRestorable(o, options)
	}
	budgets, pods := budgetsOf(s.Objects), typed[corev1.Pod](s.Objects, "Pod")
	c.learnFromPods(s.Objects, pods)
	c.keepVolumesInPlace(s.Objects, options)
	kept, _ := manifest.Undump(s.Objects)
	for _, o := range kept {
		switch reason := reasons[o.Unstructured]; {
		case isKubernetesOwn(o):
		case options.Replaced[o.Identity()]:
			c.notRestorable(o, "another input defines it")
		case reason != "":
			c.notRestorable(o, reason)
		default:
			c.Objects = append(c.Objects, o)
		}
	}
	c.fitBudgets(budgets, options)
	c.Left = len(s.Objects) - len(c.Objects)
	for _, names := range c.NotRestorable {
		c.Left -= len(names)
	}
	if err := c.fitNodes(pods, options); err != nil {
		return nil, err
	}
	c.adapt(options)
	manifest.Sort(c.Objects)
	// A new quota refuses everything until its controller has counted.
	slices.SortStableFunc(c.Objects, func(a, b manifest.Object) int {
		return cmp.Compare(strings.Count(a.GetKind(), "ResourceQuota"), strings.Count(b.GetKind(), "ResourceQuota"))
	})
	return c, nil
}

func (s *Snapshot) doubt(options Options) string {
	mutates := func(o manifest.Object) bool { return o.GetKind() == "MutatingWebhookConfiguration" }
	neededByPods := regexp.MustCompile(`^(serviceaccounts|priorityclasses|runtimeclasses|mutating)`)
	switch {
	case slices.ContainsFunc(s.Unread, func(u Unread) bool { return neededByPods.MatchString(u.What) }):
		return "\nThe snapshot lacks kinds that pods may need."
	case !options.RealNodes && slices.ContainsFunc(s.Objects, mutates):
		return "\nThe source has mutating webhooks, which the copy lacks, and which may mend such a pod."
	}
	return ""
}

func (c *Copy) notRestorable(o manifest.Object, reason string) {
	c.NotRestorable[reason] = append(c.NotRestorable[reason], o.String())
}

func whyUnhealthy(o manifest.Object) string {
	verdict, err := status.Compute(o.Unstructured)
	if err != nil || verdict.Status == status.CurrentStatus {
		return ""
	}
	return verdict.Message
}

// isKubernetesOwn adds to what Undump leaves out. Whatever else a new cluster has already is found when it is restored.
func isKubernetesOwn(o manifest.Object) bool {
	namespace := o.GetNamespace()
	if is(o.Unstructured, "", "Namespace") {
		namespace = o.GetName()
	}
	return strings.HasPrefix(namespace, "skewwalk-") || kube.Text(o.Object, "type") == string(corev1.SecretTypeBootstrapToken)
}

func whyNotRestorable(o manifest.Object, options Options) string {
	ended := func(condition map[string]any) bool {
		return (condition["type"] == "Complete" || condition["type"] == "Failed") && condition["status"] == "True"
	}
	phase := corev1.PodPhase(kube.Text(o.Object, "status", "phase"))
	switch {
	case isHelmRecord(o.Unstructured):
		return "Helm's record of a release holds Secrets, and was not copied"
	case is(o.Unstructured, "", "PersistentVolume"):
		return "a volume belongs to the source, and its claim gets a new one"
	case is(o.Unstructured, "", "Pod") && (phase == corev1.PodSucceeded || phase == corev1.PodFailed):
		return "it has ended"
	case options.RealNodes && is(o.Unstructured, "batch", "Job") && slices.ContainsFunc(kube.Items(o.Object, "status", "conditions"), ended):
		return "it has ended"
	case !options.RealNodes && o.GroupVersionKind().Group == "admissionregistration.k8s.io" && len(kube.Items(o.Object, "webhooks")) > 0:
		return "the copy calls no webhook"
	}
	return ""
}

// adapt makes the objects acceptable to a new cluster, and keeps a simulated one from calling out.
func (c *Copy) adapt(options Options) {
	workerOf := map[string]string{}
	for _, worker := range c.Workers {
		workerOf[worker.Labels[corev1.LabelHostname]] = worker.Name
	}
	var converted []string
	for _, o := range c.Objects {
		delete(o.Object, "status")
		if is(o.Unstructured, "", "Secret") {
			fillPlaceholders(o.Unstructured)
		}
		if path := history.RefOf(o.Unstructured).TemplatePath(); path != nil {
			path = append(path, "spec", "nodeName")
			if node := kube.Text(o.Object, path...); node != "" {
				_ = unstructured.SetNestedField(o.Object, cmp.Or(workerOf[node], "worker-1"), path...) // The field is there.
			}
		}
		if !options.RealNodes && o.GetKind() == "CustomResourceDefinition" && kube.Text(o.Object, "spec", "conversion", "strategy") == "Webhook" {
			unstructured.RemoveNestedField(o.Object, "spec", "conversion")
			converted = append(converted, o.GetName())
		}
	}
	if len(converted) > 0 {
		c.Notes = append(c.Notes, "The copy has no conversion webhook for "+textutil.Shorten(strings.Join(converted, ", "), 300))
	}
}

package nodes

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// workload is a number of like pods.
type workload struct {
	corev1.PodTemplateSpec
	kind, namespace string
	replicas        int
}

func read[T any](o manifest.Object, path ...string) (value T, ok bool) {
	held, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	fields, isMap := held.(map[string]any)
	// What does not convert, the server will refuse.
	ok = isMap && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &value) == nil
	return value, ok
}

func workloadsOf(objects []manifest.Object) []workload {
	runtimeClasses, scaledTo := map[string]map[string]string{}, map[string]int64{}
	for _, o := range objects {
		switch o.GetKind() {
		case "RuntimeClass":
			runtimeClasses[o.GetName()], _, _ = unstructured.NestedStringMap(o.Object, "scheduling", "nodeSelector")
		case "HorizontalPodAutoscaler":
			target, _, _ := unstructured.NestedString(o.Object, "spec", "scaleTargetRef", "name")
			scaledTo[o.Identity().Namespace+"/"+target] = kube.Number(o.Object, "spec", "minReplicas")
		}
	}
	var workloads []workload
	for _, o := range objects {
		w, ok := workloadOf(o)
		if !ok || !manifest.BuiltIn(o.GroupVersionKind().Group) {
			continue
		}
		w.replicas = max(w.replicas, int(scaledTo[w.namespace+"/"+o.GetName()]), 1)
		if w.Spec.RuntimeClassName != nil {
			selector := map[string]string{}
			maps.Copy(selector, w.Spec.NodeSelector)
			maps.Copy(selector, runtimeClasses[*w.Spec.RuntimeClassName])
			w.Spec.NodeSelector = selector
		}
		workloads = append(workloads, w)
	}
	return workloads
}

func workloadOf(o manifest.Object) (workload, bool) {
	w := workload{kind: o.GetKind(), namespace: o.Identity().Namespace}
	var ok bool
	switch o.GetKind() {
	case "Pod":
		w.PodTemplateSpec, ok = read[corev1.PodTemplateSpec](o)
	case "CronJob":
		w.PodTemplateSpec, ok = read[corev1.PodTemplateSpec](o, "spec", "jobTemplate", "spec", "template")
	case "PersistentVolume": // A pod that uses it must run where it is.
		var affinity corev1.NodeSelector
		affinity, ok = read[corev1.NodeSelector](o, "spec", "nodeAffinity", "required")
		w.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &affinity}}
	default:
		w.PodTemplateSpec, ok = read[corev1.PodTemplateSpec](o, "spec", "template")
	}
	replicas := kube.Number(o.Object, "spec", "replicas")
	parallelism := kube.Number(o.Object, "spec", "parallelism")
	w.replicas = int(max(replicas, parallelism))
	return w, ok
}

const (
	// usualZones is what a region has, and so what a spread over zones is written for.
	usualZones = 3
	// widestSpread bounds the workers that a spread over nodes adds, since each is drained in a step of its own.
	widestSpread = 10
)

// alternatives returns the pools that would each suit the workload.
func (w workload) alternatives(all []workload) []pool {
	base := pool{rules: map[string]rule{}}
	for key, value := range w.Spec.NodeSelector {
		base.require(key, rule{present: true, allowed: []string{value}})
	}
	affinity := cmp.Or(w.Spec.Affinity, &corev1.Affinity{})
	for _, term := range cmp.Or(affinity.PodAffinity, &corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution {
		base.spread(term.TopologyKey, 1)
	}
	for _, term := range cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution {
		base.spread(term.TopologyKey, w.domainsFor(all, func(other workload) bool { return w.avoids(term, other) }))
	}
	if len(w.hostPorts()) == 0 {
		all = nil
	}
	base.spread(corev1.LabelHostname, w.domainsFor(all, w.sharesHostPort))
	for _, constraint := range w.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			base.spreadEvenly(constraint, w.replicas)
		}
	}
	required := cmp.Or(affinity.NodeAffinity, &corev1.NodeAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return []pool{base}
	}
	var pools []pool
	for _, term := range required.NodeSelectorTerms {
		p := pool{rules: maps.Clone(base.rules), workers: base.workers}
		for _, requirement := range term.MatchExpressions {
			p.require(requirement.Key, ruleOf(requirement))
		}
		pools = append(pools, p)
	}
	return pools
}

func (p *pool) spreadEvenly(constraint corev1.TopologySpreadConstraint, replicas int) {
	least := int(*cmp.Or(constraint.MinDomains, new(int32(1))))
	if constraint.TopologyKey == corev1.LabelHostname {
		p.spread(constraint.TopologyKey, max(least, min(replicas, widestSpread)))
		return
	}
	domains := max(least, min(replicas, usualZones))
	p.require(constraint.TopologyKey, rule{present: true, domains: least, wanted: domains})
	p.workers = max(p.workers, domains)
	if replicas > domains {
		p.workers = max(p.workers, 2*domains) // A drained node's pods may not leave its zone.
	}
}

// domainsFor counts the nodes or zones that the workload needs, to keep each pod from those that it avoids.
func (w workload) domainsFor(all []workload, avoids func(workload) bool) int {
	count := 0
	for _, other := range all {
		if other.kind != "DaemonSet" && avoids(other) {
			count += other.replicas
		}
	}
	if !avoids(w) {
		count++
	}
	return count
}

func (w workload) avoids(term corev1.PodAffinityTerm, other workload) bool {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	inScope := term.NamespaceSelector != nil || slices.Contains(term.Namespaces, other.namespace) ||
		len(term.Namespaces) == 0 && other.namespace == w.namespace
	return err == nil && inScope && selector.Matches(labels.Set(other.Labels))
}

func (w workload) hostPorts() []int32 {
	var ports []int32
	for _, container := range w.Spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort != 0 || w.Spec.HostNetwork {
				ports = append(ports, cmp.Or(port.HostPort, port.ContainerPort))
			}
		}
	}
	return ports
}

func (w workload) sharesHostPort(other workload) bool {
	return slices.ContainsFunc(w.hostPorts(), func(port int32) bool { return slices.Contains(other.hostPorts(), port) })
}

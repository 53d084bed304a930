package nodes

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// What a simulated node has by itself.
var (
	ownLabels = map[string]string{
		corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
		"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": runtime.GOARCH,
	}
	ownCapacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1k"), corev1.ResourceMemory: resource.MustParse("1Ti")}
)

// rule is what pods ask of one label.
type rule struct {
	present, absent bool
	// allowed is nil where any value will do.
	allowed, denied []string
	// domains is how many values the nodes must have between them; wanted, how many they should.
	domains, wanted int
}

func ruleOf(r corev1.NodeSelectorRequirement) rule {
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return rule{present: true, allowed: append([]string{}, r.Values...)}
	case corev1.NodeSelectorOpNotIn:
		return rule{denied: r.Values}
	case corev1.NodeSelectorOpExists:
		return rule{present: true}
	case corev1.NodeSelectorOpDoesNotExist:
		return rule{absent: true}
	}
	bound, _ := strconv.Atoi(strings.Join(r.Values, "")) // The server refuses what is no number.
	if r.Operator == corev1.NodeSelectorOpLt {
		return rule{present: true, allowed: []string{strconv.Itoa(bound - 1)}}
	}
	return rule{present: true, allowed: []string{strconv.Itoa(bound + 1)}}
}

func (r rule) and(other rule) rule {
	both := rule{
		present: r.present || other.present, absent: r.absent || other.absent, denied: slices.Concat(r.denied, other.denied),
		domains: max(r.domains, other.domains), wanted: max(r.wanted, other.wanted), allowed: slices.Clone(r.allowed),
	}
	if r.allowed == nil {
		both.allowed = slices.Clone(other.allowed)
	}
	both.allowed = slices.DeleteFunc(both.allowed, func(value string) bool {
		return slices.Contains(both.denied, value) || other.allowed != nil && !slices.Contains(other.allowed, value)
	})
	return both
}

func (r rule) possible() bool {
	return (!r.present || !r.absent) && (r.allowed == nil || len(r.allowed) >= max(r.domains, 1))
}

// values is what a pool's nodes take in turn, or nil to leave the label alone.
func (r rule) values(key string, workers int) []string {
	count := min(max(r.domains, r.wanted, 1), workers)
	own, hasOwn := ownLabels[key]
	switch {
	case hasOwn && !slices.Contains(r.denied, own) && (r.allowed == nil || slices.Contains(r.allowed, own)):
		return nil
	case key == corev1.LabelHostname && (r.allowed == nil || strings.HasPrefix(r.allowed[0], "worker-")):
		return nil
	case key == corev1.LabelHostname:
		return r.allowed
	case r.allowed != nil:
		return r.allowed[:min(count, len(r.allowed))]
	case !r.present && !hasOwn:
		return nil
	}
	var values []string
	for n := 1; len(values) < count; n++ {
		value := fmt.Sprintf("%.50s-%d", key[strings.LastIndex(key, "/")+1:], n)
		if !slices.Contains(r.denied, value) {
			values = append(values, value)
		}
	}
	return values
}

// pool is workers with like labels.
type pool struct {
	rules   map[string]rule
	workers int
}

func (p *pool) require(key string, r rule) { p.rules[key] = p.rules[key].and(r) }

func (p *pool) spread(key string, domains int) {
	p.workers = max(p.workers, domains)
	if key != corev1.LabelHostname {
		p.require(key, rule{present: true, domains: domains})
	}
}

// with returns a pool that suits the pods of both, if there can be one.
func (p pool) with(other pool) (pool, bool) {
	both := pool{map[string]rule{}, max(p.workers, other.workers)}
	maps.Copy(both.rules, p.rules)
	for key, r := range other.rules {
		both.require(key, r)
		if !both.rules[key].possible() {
			return p, false
		}
	}
	return both, true
}

// Request is what bounds the workers that Fit derives.
type Request struct {
	Least, Most int
	// Settings is the user's own. A label that the user sets is not derived.
	Settings []Setting
}

// Fit returns simulated workers on which the objects' pods can all be scheduled,
// and moved for a drain, as far as Most allows. What no node could satisfy is
// left for the scheduler to report.
func Fit(objects []manifest.Object, request Request) []Node {
	workloads := workloadsOf(objects)
	pools := poolsFor(workloads, request.Settings)
	// Two to a pool, so that a drained node's pods have somewhere to go.
	sizes, total := make([]int, len(pools)), 0
	for n, p := range pools {
		sizes[n] = min(max(p.workers, 2), request.Most)
		total += sizes[n]
	}
	for ; total > request.Most; total-- {
		sizes[lastLargest(sizes)]--
	}
	sizes[0] += max(request.Least-total, 0)

	names, capacity := skew.Topology{Workers: max(total, request.Least)}.WorkerNames(), capacityFor(workloads)
	var workers []Node
	for n, p := range pools {
		for position := range sizes[n] {
			workers = append(workers, Node{Name: names[len(workers)], Labels: p.labels(position, sizes[n]), Capacity: capacity})
		}
	}
	return workers
}

func lastLargest(sizes []int) int {
	largest := 0
	for n, size := range sizes {
		if size >= sizes[largest] {
			largest = n
		}
	}
	return largest
}

func poolsFor(workloads []workload, settings []Setting) []pool {
	pools := []pool{{}}
	// A DaemonSet is ready without a node, so it comes last and adds none.
	ordered := slices.Clone(workloads)
	slices.SortStableFunc(ordered, func(a, b workload) int {
		return cmp.Compare(strings.Count(a.kind, "DaemonSet"), strings.Count(b.kind, "DaemonSet"))
	})
	for _, w := range ordered {
		alternatives := w.alternatives(workloads)
		for n := range alternatives {
			maps.DeleteFunc(alternatives[n].rules, func(key string, _ rule) bool {
				return slices.ContainsFunc(settings, func(s Setting) bool { return s.Key == key && s.Effect == "" })
			})
			if w.kind == "DaemonSet" {
				alternatives[n].workers = 0
			}
		}
		if join(pools, alternatives) || w.kind == "DaemonSet" {
			continue
		}
		fresh := []pool{{}}
		if join(fresh, alternatives) {
			pools = append(pools, fresh...)
		}
	}
	return pools
}

// join makes the first pool that can suit one of the alternatives do so.
func join(pools, alternatives []pool) bool {
	for n := range pools {
		for _, alternative := range alternatives {
			both, ok := pools[n].with(alternative)
			if ok {
				pools[n] = both
				return true
			}
		}
	}
	return false
}

func (p pool) labels(position, size int) map[string]string {
	labels := map[string]string{}
	for key, r := range p.rules {
		values := r.values(key, size)
		if len(values) == 0 || key == corev1.LabelHostname && position >= len(values) {
			continue
		}
		labels[key] = values[position%len(values)]
		if ownLabels[key] != "" { // Node lifecycle controllers copy one of the pair over the other.
			stable := strings.TrimPrefix(key, "beta.")
			labels[stable], labels["beta."+stable] = labels[key], labels[key]
		}
	}
	return labels
}

// capacityFor lets any one node hold every pod, and one more of each for a rollout or a copy.
func capacityFor(workloads []workload) corev1.ResourceList {
	total := corev1.ResourceList{}
	for _, w := range workloads {
		pod := &corev1.Pod{Spec: w.Spec}
		asked := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) // A request defaults to its limit.
		maps.Copy(asked, resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
		for name, quantity := range asked {
			quantity.Mul(int64(w.replicas + 1))
			quantity.Add(total[name])
			total[name] = quantity
		}
	}
	maps.DeleteFunc(total, func(name corev1.ResourceName, quantity resource.Quantity) bool {
		return quantity.Cmp(ownCapacity[name]) <= 0
	})
	return total
}

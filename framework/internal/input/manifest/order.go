package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

type rank int

const (
	rankNamespace rank = iota
	rankDefinition
	rankAccount
	rankConfiguration
	// rankTokenOrBinding follows the accounts and roles that it refers to.
	rankTokenOrBinding
	rankWorkload
	rankCustom
	// rankInterceptor is last: until its backend runs, it fails others' requests.
	rankInterceptor
)

func rankOf(kind schema.GroupKind) rank {
	switch {
	case kind.Group == "apiextensions.k8s.io":
		return rankDefinition
	case kind.Group == "admissionregistration.k8s.io" || kind.Group == "apiregistration.k8s.io":
		return rankInterceptor
	case !builtIn(kind.Group):
		return rankCustom
	}
	switch kind.Kind {
	case "Namespace":
		return rankNamespace
	case "ServiceAccount":
		return rankAccount
	case "Secret", "RoleBinding", "ClusterRoleBinding", "PersistentVolumeClaim":
		return rankTokenOrBinding
	case "Pod", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob",
		"HorizontalPodAutoscaler", "Ingress":
		return rankWorkload
	}
	return rankConfiguration
}

// builtIn lists the groups, since CRDs such as the Gateway API's end in k8s.io too.
func builtIn(group string) bool {
	name, official := strings.CutSuffix(group, ".k8s.io")
	return !strings.Contains(group, ".") || official && slices.Contains([]string{
		"rbac.authorization", "networking", "storage", "scheduling", "node", "coordination", "discovery",
		"certificates", "flowcontrol.apiserver", "resource", "events",
	}, name)
}

// Sort puts objects in an order in which they can be installed. Equals keep
// the order of their files.
func Sort(objects []Object) {
	slices.SortStableFunc(objects, func(a, b Object) int {
		return cmp.Compare(rankOf(a.GroupVersionKind().GroupKind()), rankOf(b.GroupVersionKind().GroupKind()))
	})
}

// CheckDuplicates refuses two objects that a cluster would take for one. No
// namespace counts as "default".
func CheckDuplicates(objects []Object) error {
	type identity struct {
		kind            schema.GroupKind
		namespace, name string
	}
	sources := map[identity]string{}
	for _, object := range objects {
		id := identity{object.GroupVersionKind().GroupKind(), cmp.Or(object.GetNamespace(), "default"), object.GetName()}
		if clusterScoped(id.kind) {
			id.namespace = "" // Charts often give these a namespace, which the server drops.
		}
		if first, seen := sources[id]; seen {
			name := strings.TrimPrefix(object.GetNamespace()+"/"+id.name, "/")
			return fmt.Errorf("%s: duplicate object: %s %s is already defined at %s", object.Source, id.kind.Kind, name, first)
		}
		sources[id] = object.Source
	}
	return nil
}

func clusterScoped(kind schema.GroupKind) bool {
	switch rankOf(kind) {
	case rankNamespace, rankDefinition, rankInterceptor:
		return true
	case rankCustom:
		return false
	}
	return slices.Contains([]string{
		"ClusterRole", "ClusterRoleBinding", "PersistentVolume", "StorageClass", "PriorityClass", "IngressClass",
		"RuntimeClass", "CSIDriver", "PodSecurityPolicy", "FlowSchema", "PriorityLevelConfiguration", "Node",
	}, kind.Kind)
}

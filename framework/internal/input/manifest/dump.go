package manifest

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Undump turns the output of "kubectl get -o yaml" back into manifests. It drops
// what the old cluster assigned, and leaves out what the new one makes by itself.
// Objects that no server has stored stay as they are.
func Undump(objects []Object) (kept, leftOut []Object) {
	present := map[Identity]Object{}
	for _, object := range objects {
		present[object.Identity()] = object
	}
	for _, object := range objects {
		if dumped(object) && (madeByCluster(object, present) || madeByOwner(object, present)) {
			leftOut = append(leftOut, object)
		} else {
			kept = append(kept, object)
		}
	}
	for _, object := range kept {
		if dumped(object) {
			dropAssigned(object)
		}
	}
	return kept, leftOut
}

func dumped(o Object) bool { return o.GetUID() != "" || o.GetResourceVersion() != "" }

func (o Object) text(path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

func madeByCluster(o Object, present map[Identity]Object) bool {
	id := o.Identity()
	if o.GetDeletionTimestamp() != nil || id.Kind.Group == "metrics.k8s.io" {
		return true
	}
	if !BuiltIn(id.Kind.Group) {
		return false
	}
	switch id.Kind.Kind {
	case "Event", "Node", "CSINode", "Lease", "VolumeAttachment", "ComponentStatus", "ControllerRevision", "IPAddress", "ServiceCIDR":
		return true
	case "Service":
		return id.Namespace == "default" && id.Name == "kubernetes"
	case "ConfigMap":
		return id.Name == "kube-root-ca.crt"
	case "Secret":
		return o.text("type") == "kubernetes.io/service-account-token"
	case "Pod":
		return o.GetAnnotations()["kubernetes.io/config.mirror"] != ""
	case "EndpointSlice":
		return id.Name == "kubernetes" || strings.HasSuffix(o.GetLabels()["endpointslice.kubernetes.io/managed-by"], "-controller.k8s.io")
	case "Endpoints":
		id.Kind.Kind = "Service"
		service, found := present[id]
		return id.Name == "kubernetes" || found && hasSelector(service)
	}
	return o.GetLabels()["kubernetes.io/bootstrapping"] != "" || o.GetLabels()["kube-aggregator.kubernetes.io/automanaged"] != "" ||
		o.GetAnnotations()["apf.kubernetes.io/autoupdate-spec"] == "true" ||
		o.GetKind() == "PriorityClass" && strings.HasPrefix(id.Name, "system-")
}

func hasSelector(service Object) bool {
	selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
	return len(selector) > 0
}

// madeByOwner is for Kubernetes' own controllers. What an operator made is kept,
// since the operator may not run here.
func madeByOwner(o Object, present map[Identity]Object) bool {
	for _, owner := range o.GetOwnerReferences() {
		id := o.Identity()
		id.Kind.Group, _, _ = strings.Cut(strings.TrimPrefix(owner.APIVersion, "v1"), "/")
		id.Kind.Kind, id.Name = owner.Kind, owner.Name
		if owner.Controller == nil || !*owner.Controller || !BuiltIn(id.Kind.Group) {
			continue
		}
		_, found := present[id]
		if !found && owner.Kind == "ReplicaSet" { // "kubectl get deploy,pods" has none.
			id.Kind.Kind, id.Name = "Deployment", strings.TrimSuffix(owner.Name, "-"+o.GetLabels()["pod-template-hash"])
			_, found = present[id]
		}
		if found {
			return true
		}
	}
	return false
}

var (
	assignedAnnotation = regexp.MustCompile(`^(kubectl\.kubernetes\.io/last-applied-configuration|` +
		`deprecated\.daemonset\.template\.generation|(deployment|pv|endpoints)\.kubernetes\.io/.*|` +
		`volume\.(beta\.)?kubernetes\.io/(selected-node|storage-provisioner)|` +
		`batch\.kubernetes\.io/job-tracking|autoscaling\.alpha\.kubernetes\.io/(conditions|current-metrics))$`)
	// assignedFields is, by kind, what a server or a controller fills in.
	assignedFields = map[string][]string{
		"Service":               {"spec.ipFamilies", "spec.healthCheckNodePort"},
		"Pod":                   {"spec.nodeName", "spec.priority", "spec.preemptionPolicy", "spec.overhead", "spec.ephemeralContainers"},
		"PersistentVolumeClaim": {"spec.volumeName"},
		"PersistentVolume":      {"spec.claimRef.uid", "spec.claimRef.resourceVersion"},
		"ServiceAccount":        {"secrets"},
	}
)

func dropAssigned(o Object) {
	drop := func(paths ...string) {
		for _, path := range paths {
			unstructured.RemoveNestedField(o.Object, strings.Split(path, ".")...)
		}
	}
	// An owner's old UID would have the garbage collector delete the object.
	drop("metadata.uid", "metadata.resourceVersion", "metadata.creationTimestamp", "metadata.generation", "metadata.managedFields",
		"metadata.selfLink", "metadata.ownerReferences", "metadata.finalizers")
	annotations := o.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return assignedAnnotation.MatchString(key) })
	o.SetAnnotations(annotations)
	if len(annotations) == 0 {
		drop("metadata.annotations")
	}
	if !BuiltIn(o.GroupVersionKind().Group) {
		return
	}
	drop(slices.Concat(assignedFields[o.GetKind()], []string{"status"})...)
	manualSelector, _, _ := unstructured.NestedBool(o.Object, "spec", "manualSelector")
	switch {
	case o.GetKind() == "Service":
		if o.text("spec", "clusterIP") != "None" {
			drop("spec.clusterIP", "spec.clusterIPs")
		}
		held, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "ports")
		ports, _ := held.([]any)
		for _, port := range ports {
			fields, _ := port.(map[string]any)
			delete(fields, "nodePort")
		}
	case o.GetKind() == "Job" && !manualSelector:
		drop("spec.selector")
		for _, label := range []string{"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"} {
			unstructured.RemoveNestedField(o.Object, "metadata", "labels", label)
			unstructured.RemoveNestedField(o.Object, "spec", "template", "metadata", "labels", label)
		}
	case o.GetKind() == "ClusterRole" && o.Object["aggregationRule"] != nil:
		drop("rules")
	}
}

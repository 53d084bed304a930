package test

import (
	"encoding/json"
	"fmt"
	"testing"

	admission "k8s.io/api/admissionregistration/v1"
	mutation "k8s.io/api/admissionregistration/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// mutatingPolicies is the part of a plan that switches them on in 1.34.
const mutatingPolicies = `
components: {kube-apiserver: {featureGates: {MutatingAdmissionPolicy: true}}}
runtimeConfig: {admissionregistration.k8s.io/v1beta1: true}
`

// policy is a fault that admission injects, so that a real controller acts as a broken one would.
type policy struct {
	operation admission.OperationType
	resource  string
	// when and patch are CEL. Without a patch, the request is refused.
	when, patch string
}

// enforce returns a command that creates the policies, and ends once they are in force. The server
// learns of each sort in order, so a last one of each, which only together refuse a ConfigMap, proves that.
func enforce(t *testing.T, policies []*policy) string {
	const isMarker = "object.metadata.?name.orValue('') == 'policies-in-force'"
	policies = append(policies,
		&policy{admission.Create, "configmaps", isMarker, "JSONPatch{op: 'add', path: '/immutable', value: true}"},
		&policy{admission.Create, "configmaps", isMarker + " && has(object.immutable)", ""})
	list := metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
	for n, p := range policies {
		for _, object := range p.objects(fmt.Sprint("injected-fault-", n)) {
			list.Items = append(list.Items, runtime.RawExtension{Object: object})
		}
	}
	text, err := json.Marshal(list)
	must(t, err)
	return fmt.Sprintf("kubectl create -f '%s' && "+
		"until kubectl create configmap policies-in-force --dry-run=server 2>&1 | grep injected-fault; do sleep 0.2; done",
		writeFile(t, "policies.json", string(text)))
}

// objects returns the policy and its binding.
func (p *policy) objects(name string) []runtime.Object {
	meta := metav1.ObjectMeta{Name: name}
	rule := admission.RuleWithOperations{
		Operations: []admission.OperationType{p.operation},
		Rule:       admission.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{p.resource}},
	}
	if p.patch == "" {
		version := admission.SchemeGroupVersion.String()
		return []runtime.Object{&admission.ValidatingAdmissionPolicy{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicy"}, ObjectMeta: meta,
			Spec: admission.ValidatingAdmissionPolicySpec{
				MatchConstraints: &admission.MatchResources{ResourceRules: []admission.NamedRuleWithOperations{{RuleWithOperations: rule}}},
				Validations:      []admission.Validation{{Expression: "!(" + p.when + ")", Message: "refused by the test"}},
			},
		}, &admission.ValidatingAdmissionPolicyBinding{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicyBinding"}, ObjectMeta: meta,
			Spec: admission.ValidatingAdmissionPolicyBindingSpec{PolicyName: name, ValidationActions: []admission.ValidationAction{admission.Deny}},
		}}
	}
	version, patch := mutation.SchemeGroupVersion.String(), &mutation.JSONPatch{Expression: "[" + p.patch + "]"}
	return []runtime.Object{&mutation.MutatingAdmissionPolicy{
		TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "MutatingAdmissionPolicy"}, ObjectMeta: meta,
		Spec: mutation.MutatingAdmissionPolicySpec{
			MatchConstraints:   &mutation.MatchResources{ResourceRules: []mutation.NamedRuleWithOperations{{RuleWithOperations: rule}}},
			MatchConditions:    []mutation.MatchCondition{{Name: "when", Expression: p.when}},
			Mutations:          []mutation.Mutation{{PatchType: mutation.PatchTypeJSONPatch, JSONPatch: patch}},
			ReinvocationPolicy: admission.NeverReinvocationPolicy,
		},
	}, &mutation.MutatingAdmissionPolicyBinding{
		TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "MutatingAdmissionPolicyBinding"}, ObjectMeta: meta,
		Spec: mutation.MutatingAdmissionPolicyBindingSpec{PolicyName: name},
	}}
}

const (
	byDaemonSetController = "request.userInfo.username.endsWith(':daemon-set-controller')"
	byCollector           = "request.userInfo.username.endsWith(':generic-garbage-collector')"
)

// The policies, each named for what the cluster then seems to do.
var (
	skipsANode = &policy{admission.Create, "pods", byDaemonSetController + ` && !has(object.spec.nodeSelector) &&
		object.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchFields[0].values ==
		['worker-2']`, ""}
	leavesDaemonPods = &policy{admission.Delete, "pods", byDaemonSetController, ""}
	ignoresTaints    = &policy{admission.Create, "daemonsets", "has(object.spec.template.spec.nodeSelector)",
		"JSONPatch{op: 'add', path: '/spec/template/spec/tolerations', value: [{'operator': 'Exists'}]}"}
	exceedsMaxUnavailable = &policy{admission.Create, "daemonsets", "object.spec.updateStrategy.?rollingUpdate.?maxSurge.orValue(1) == 0",
		"JSONPatch{op: 'replace', path: '/spec/updateStrategy/rollingUpdate/maxUnavailable', value: 2}"}
	ignoresMaxSurge = &policy{admission.Create, "daemonsets", "object.spec.updateStrategy.?rollingUpdate.?maxSurge.orValue(0) == 1",
		"JSONPatch{op: 'replace', path: '/spec/updateStrategy/rollingUpdate', value: {'maxSurge': 0, 'maxUnavailable': 1}}"}
	ignoresOnDelete = &policy{admission.Create, "daemonsets", "object.spec.updateStrategy.type == 'OnDelete'",
		"JSONPatch{op: 'replace', path: '/spec/updateStrategy/type', value: 'RollingUpdate'}"}
	keepsARemovedField = &policy{admission.Update, "daemonsets",
		"has(oldObject.spec.template.spec.readinessGates) && !has(object.spec.template.spec.readinessGates)",
		`JSONPatch{op: 'add', path: '/spec/template/spec/readinessGates',
			value: [{'conditionType': oldObject.spec.template.spec.readinessGates[0].conditionType}]}`}
	runsTheOldImage = &policy{admission.Create, "pods", byDaemonSetController + " && object.spec.containers[0].image.endsWith('/agent:v2')",
		"JSONPatch{op: 'replace', path: '/spec/containers/0/image', value: 'skewwalk.local/agent:v1'}"}

	collectsNoConfigMap = &policy{admission.Delete, "configmaps", byCollector, ""}
	neverBlocksAnOwner  = &policy{admission.Create, "configmaps", "has(object.metadata.finalizers) && has(object.metadata.ownerReferences)",
		"JSONPatch{op: 'add', path: '/metadata/ownerReferences/0/blockOwnerDeletion', value: false}"}
	orphansNothing = &policy{admission.Update, "configmaps",
		byCollector + " && has(oldObject.metadata.ownerReferences) && size(object.metadata.?ownerReferences.orValue([])) == 0",
		`JSONPatch{op: 'add', path: '/metadata/ownerReferences', value: oldObject.metadata.ownerReferences.map(owner,
			{'apiVersion': owner.apiVersion, 'kind': owner.kind, 'name': owner.name, 'uid': owner.uid})}`}

	refusesOperators = &policy{admission.Create, "clusterserviceversions", "true", ""}
)

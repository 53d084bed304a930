// Package olm drives any Operator Lifecycle Manager through its API, for the
// operators and marketplace suites.
package olm

import (
	"strings"

	"github.com/blang/semver/v4"
	configv1 "github.com/openshift/api/config/v1"
	"github.com/operator-framework/api/pkg/lib/version"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/skewwalk/skewwalk/framework"
)

const (
	// Addon is OLM's name as an add-on.
	Addon = "olm"
	// Name is that of the sample operator's package, Deployment and ServiceAccount.
	Name = "sample-operator"
	// Group is the API group of the sample operator's resources.
	Group = "samples.skewwalk.local"
)

// AddTypes registers OLM's and OpenShift's types with the framework's clients.
func AddTypes() {
	utilruntime.Must(v1alpha1.AddToScheme(scheme.Scheme))
	utilruntime.Must(operatorsv1.AddToScheme(scheme.Scheme))
	utilruntime.Must(configv1.Install(scheme.Scheme))
}

// API is a kind of resource that the sample operator can be told to provide.
type API string

// GVK returns the API's group, version and kind.
func (a API) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: Group, Version: "v1", Kind: string(a)}
}

// Plural returns the API's resource name.
func (a API) Plural() string { return strings.ToLower(string(a)) + "s" }

// CRD defines the API.
func (a API) CRD() *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: a.Plural() + "." + Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: string(a), Plural: a.Plural()},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: a.GVK().Version, Served: true, Storage: true,
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{
					Type: "object", XPreserveUnknownFields: ptr.To(true),
				}},
			}},
		},
	}
}

// Operator describes one release of the sample operator.
type Operator struct {
	// API is empty for an operator that provides none, and must then be Idle.
	API API
	// New selects the second release, which replaces the first.
	New bool
	// Idle asks for a Deployment without replicas. Real pods take seconds, so
	// specs about OLM's own decisions do without.
	Idle bool
	// Unsupported is an install mode that the operator declines.
	Unsupported v1alpha1.InstallModeType
}

// Release returns "v1" or "v2".
func (o Operator) Release() string {
	if o.New {
		return "v2"
	}
	return "v1"
}

// CSVName returns the name of the operator's ClusterServiceVersion. Upstream
// copies a cluster-wide one into every namespace, so each API has its own.
func (o Operator) CSVName() string {
	return strings.TrimPrefix(strings.ToLower(string(o.API))+"-"+Name, "-") + "." + o.Release() + ".0.0"
}

// CSV returns the operator's ClusterServiceVersion.
func (o Operator) CSV(f *framework.Framework) *v1alpha1.ClusterServiceVersion {
	csv := &v1alpha1.ClusterServiceVersion{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.ClusterServiceVersionAPIVersion, Kind: v1alpha1.ClusterServiceVersionKind},
		ObjectMeta: metav1.ObjectMeta{Name: o.CSVName()},
		Spec: v1alpha1.ClusterServiceVersionSpec{
			DisplayName: "skewwalk's sample operator", Version: version.OperatorVersion{Version: semver.Version{Major: 1}},
			InstallStrategy: v1alpha1.NamedInstallStrategy{
				StrategyName: v1alpha1.InstallStrategyNameDeployment,
				StrategySpec: v1alpha1.StrategyDetailsDeployment{
					DeploymentSpecs: []v1alpha1.StrategyDeploymentSpec{{Name: Name, Spec: o.deployment(f)}},
				},
			},
		},
	}
	if o.New {
		csv.Spec.Version.Major, csv.Spec.Replaces = 2, Operator{API: o.API}.CSVName()
	}
	for _, mode := range []v1alpha1.InstallModeType{
		v1alpha1.InstallModeTypeOwnNamespace, v1alpha1.InstallModeTypeSingleNamespace, v1alpha1.InstallModeTypeAllNamespaces,
	} {
		csv.Spec.InstallModes = append(csv.Spec.InstallModes, v1alpha1.InstallMode{Type: mode, Supported: mode != o.Unsupported})
	}
	if o.API != "" {
		csv.Spec.CustomResourceDefinitions.Owned = []v1alpha1.CRDDescription{{Name: o.API.CRD().Name, Version: o.API.GVK().Version, Kind: string(o.API)}}
	}
	if !o.Idle {
		csv.Spec.InstallStrategy.StrategySpec.Permissions = []v1alpha1.StrategyDeploymentPermissions{{ServiceAccountName: Name, Rules: o.Rules()}}
	}
	return csv
}

// Rules are what the operator needs in each namespace that it watches.
func (o Operator) Rules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{Group}, Resources: []string{o.API.Plural()}, Verbs: []string{"list", "watch"}},
		{APIGroups: []string{Group}, Resources: []string{o.API.Plural() + "/status"}, Verbs: []string{"patch"}},
	}
}

func (o Operator) deployment(f *framework.Framework) appsv1.DeploymentSpec {
	labels := map[string]string{"app": Name}
	spec := appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}},
	}
	pod := &spec.Template.Spec
	if o.Idle {
		// No node ever pulls the image, so these specs run without the agent's.
		spec.Replicas = ptr.To[int32](0)
		pod.Containers = []corev1.Container{{Name: "idle", Image: "skewwalk.local/idle:" + o.Release()}}
		return spec
	}
	*pod = f.AgentPod(o.Release(), "agent", Name, string(o.API))
	pod.ServiceAccountName, pod.AutomountServiceAccountToken = Name, ptr.To(true)
	pod.Containers[0].Env = append(pod.Containers[0].Env, corev1.EnvVar{Name: "WATCH_NAMESPACE", ValueFrom: &corev1.EnvVarSource{
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + operatorsv1.OperatorGroupTargetsAnnotationKey + "']"},
	}})
	return spec
}

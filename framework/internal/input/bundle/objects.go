package bundle

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/skewwalk/skewwalk/internal/pki"
)

func (r *rendering) addDeployments() {
	if len(r.CSV.Spec.APIServiceDefinitions.Owned) > 0 {
		r.err = errors.New("it owns an APIService, which only OLM installs: add --addon olm=SOURCE")
	}
	for _, d := range r.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: d.Name, Labels: d.Label}, Spec: *d.Spec.DeepCopy()}
		template := &deployment.Spec.Template
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, "olm.targetNamespaces", strings.Join(r.targets(), ","))
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, "olm.operatorNamespace", r.Namespace)
		for n := range template.Spec.Containers {
			container := &template.Spec.Containers[n]
			container.Env = append(container.Env, corev1.EnvVar{Name: "OPERATOR_CONDITION_NAME", Value: r.CSV.Name})
		}
		hooks := slices.DeleteFunc(slices.Clone(r.CSV.Spec.WebhookDefinitions), func(w operatorsv1alpha1.WebhookDescription) bool { return w.DeploymentName != d.Name })
		if len(hooks) > 0 {
			r.addWebhooks(deployment, hooks)
		}
		r.add(appsv1.SchemeGroupVersion.WithKind("Deployment"), deployment)
	}
}

// addWebhooks gives a Deployment the Service and the certificate that OLM would.
func (r *rendering) addWebhooks(d *appsv1.Deployment, hooks []operatorsv1alpha1.WebhookDescription) {
	name := hooks[0].DomainName() + "-service"
	authority, err := pki.NewAuthority(name)
	var pair pki.Pair
	if err == nil {
		pair, err = authority.Server(name+"."+r.Namespace+".svc", name+"."+r.Namespace+".svc.cluster.local")
	}
	if r.err = cmp.Or(r.err, err); err != nil {
		return
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{Selector: d.Spec.Template.Labels}}
	for _, hook := range hooks {
		hook.ContainerPort = cmp.Or(hook.ContainerPort, 443)
		port := corev1.ServicePort{Name: fmt.Sprint(hook.ContainerPort), Port: hook.ContainerPort, TargetPort: ptr.Deref(hook.TargetPort, intstr.FromInt32(hook.ContainerPort))}
		if !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.Port }) {
			service.Spec.Ports = append(service.Spec.Ports, port)
		}
		r.addWebhook(hook, name, authority.Cert)
	}
	r.add(corev1.SchemeGroupVersion.WithKind("Service"), service)
	r.add(corev1.SchemeGroupVersion.WithKind("Secret"), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name + "-cert"}, Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key},
	})
	r.addServersRights(name, cmp.Or(d.Spec.Template.Spec.ServiceAccountName, "default"))
	const volume, folder = "webhook-cert", "/tmp/k8s-webhook-server/serving-certs"
	pod := &d.Spec.Template.Spec
	pod.Volumes = append(slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == volume }),
		corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name + "-cert"}}})
	for n, container := range pod.Containers {
		others := slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == folder || m.Name == volume })
		pod.Containers[n].VolumeMounts = append(others, corev1.VolumeMount{Name: volume, MountPath: folder})
	}
}

func (r *rendering) addWebhook(hook operatorsv1alpha1.WebhookDescription, service string, authority []byte) {
	var scope *metav1.LabelSelector
	if r.targets() != nil {
		scope = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: r.Namespace}}
	}
	name := metav1.ObjectMeta{Name: strings.TrimSuffix(hook.GenerateName, "-")}
	switch hook.Type {
	case operatorsv1alpha1.ValidatingAdmissionWebhook:
		r.add(admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"), &admissionv1.ValidatingWebhookConfiguration{
			ObjectMeta: name, Webhooks: []admissionv1.ValidatingWebhook{hook.GetValidatingWebhook(r.Namespace, scope, authority)},
		})
	case operatorsv1alpha1.MutatingAdmissionWebhook:
		r.add(admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), &admissionv1.MutatingWebhookConfiguration{
			ObjectMeta: name, Webhooks: []admissionv1.MutatingWebhook{hook.GetMutatingWebhook(r.Namespace, scope, authority)},
		})
	}
	for _, o := range r.objects {
		if !slices.Contains(hook.ConversionCRDs, o.GetName()) {
			continue
		}
		target := map[string]any{"name": service, "namespace": r.Namespace, "path": ptr.Deref(hook.WebhookPath, "/"), "port": int64(hook.ContainerPort)}
		conversion := map[string]any{"clientConfig": map[string]any{"caBundle": base64.StdEncoding.EncodeToString(authority), "service": target}}
		r.err = cmp.Or(r.err, unstructured.SetNestedStringSlice(conversion, hook.AdmissionReviewVersions, "conversionReviewVersions"),
			unstructured.SetNestedMap(o.Object, map[string]any{"strategy": "Webhook", "webhook": conversion}, "spec", "conversion"))
	}
}

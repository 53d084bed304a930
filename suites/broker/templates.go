package broker

import (
	routev1 "github.com/openshift/api/route/v1"
	templatev1 "github.com/openshift/api/template/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// jenkins names each object of the Jenkins-like templates.
	jenkins     = "jenkins"
	jenkinsPort = 8080
	// jenkinsHost is never dialled: no router serves these Routes.
	jenkinsHost = "jenkins.apps.example.test"
	defaultUser = "admin"
	claimSize   = "64Mi"
	// passwordExpression reads the same as a generator expression and as a regular one.
	passwordExpression = "[a-zA-Z0-9]{24}"

	expose       = "template.openshift.io/expose-"
	exposeBase64 = "template.openshift.io/base64-expose-"

	legacyVersion  = "v1"
	groupedVersion = "route.openshift.io/v1"
)

// withHost gives the one parameter that has neither a default nor a generator.
func withHost() parameters { return parameters{"HOST": jenkinsHost} }

func jenkinsLabels() map[string]string { return map[string]string{"app": jenkins} }

func newTemplate(name string, objects ...runtime.Object) *templatev1.Template {
	template := &templatev1.Template{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Parameters: []templatev1.Parameter{
			{Name: "HOST", Required: true},
			{Name: "USERNAME", Required: true, Value: defaultUser},
			{Name: "PASSWORD", Required: true, Generate: "expression", From: passwordExpression},
		},
	}
	for _, object := range objects {
		template.Objects = append(template.Objects, runtime.RawExtension{Raw: toJSON(object)})
	}
	return template
}

// ephemeral is ready only when its pod is.
func ephemeral(pod corev1.PodSpec) *templatev1.Template {
	server := deployment(pod, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	server.Annotations = map[string]string{templatev1.WaitForReadyAnnotation: "true"}
	return newTemplate("jenkins-ephemeral", login(), server, frontend(), route(jenkins, legacyVersion))
}

// persistent does not wait for its pod, because the cluster may have no storage.
func persistent(pod corev1.PodSpec) *templatev1.Template {
	claim := &corev1.PersistentVolumeClaim{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
		ObjectMeta: metav1.ObjectMeta{Name: jenkins},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(claimSize)}},
		},
	}
	server := deployment(pod, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: jenkins}})
	return newTemplate("jenkins-persistent", login(), claim, server, frontend(), route(jenkins, groupedVersion))
}

func login() *corev1.Secret {
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: jenkins, Annotations: map[string]string{
			expose + "username":              "{.data['username']}",
			expose + "password":              "{.data['password']}",
			exposeBase64 + "password_base64": "{.data['password']}",
		}},
		StringData: map[string]string{"username": "${USERNAME}", "password": "${PASSWORD}"},
	}
}

func deployment(pod corev1.PodSpec, home corev1.VolumeSource) *appsv1.Deployment {
	fromLogin := func(variable, key string) corev1.EnvVar {
		return corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: jenkins}, Key: key},
		}}
	}
	pod.Volumes = []corev1.Volume{{Name: "home", VolumeSource: home}}
	server := &pod.Containers[0]
	server.Env = append(server.Env, fromLogin("AGENT_USERNAME", "username"), fromLogin("AGENT_PASSWORD", "password"))
	server.VolumeMounts = []corev1.VolumeMount{{Name: "home", MountPath: "/var/lib/jenkins"}}
	server.ReadinessProbe = &corev1.Probe{
		PeriodSeconds: 1, TimeoutSeconds: 5,
		ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/", Port: intstr.FromInt32(jenkinsPort)}},
	}
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Name: jenkins},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: jenkinsLabels()},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: jenkinsLabels()}, Spec: pod},
		},
	}
}

func frontend() *corev1.Service {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: jenkins, Annotations: map[string]string{expose + "address": "{.spec.clusterIP}:{.spec.ports[0].port}"}},
		Spec:       corev1.ServiceSpec{Selector: jenkinsLabels(), Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(jenkinsPort)}}},
	}
}

func route(name, apiVersion string) *routev1.Route {
	return &routev1.Route{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: "Route"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{expose + "uri": "http://{.spec.host}{.spec.path}"}},
		Spec:       routev1.RouteSpec{Host: "${HOST}", To: routev1.RouteTargetReference{Kind: "Service", Name: jenkins}},
	}
}

// note is the cheapest template, and many instances of it fit in one namespace.
func note() *templatev1.Template {
	return newTemplate("note", &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: "${HOST}", Annotations: map[string]string{expose + "username": "{.data.username}"}},
		Data:       map[string]string{"username": "${USERNAME}"},
	})
}

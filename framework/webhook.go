package framework

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/internal/admit"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/pki"
)

// Admit judges one request: nil allows it, and an error denies it. It may block
// for up to 30 s; its context ends when the API server stops waiting.
type Admit func(ctx context.Context, request *admissionv1.AdmissionRequest) error

const webhookCanary = "skewwalk-webhook-canary"

// ServeWebhook has judge validate the matching requests in the spec's namespace,
// until the spec ends. It returns once every API server is seen to call it.
func (f *Framework) ServeWebhook(ctx context.Context, rule registrationv1.RuleWithOperations, judge Admit) {
	ginkgo.GinkgoHelper()
	listener, target, host := f.webhookListener(ctx)
	authority, err := pki.NewAuthority("webhook")
	must(err)
	pair, err := authority.Server(host)
	must(err)
	certificate, err := pair.TLS()
	must(err)
	server := &http.Server{
		Handler: judge.handler(), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	ginkgo.DeferCleanup(func() { _ = server.Close() })

	target.CABundle = authority.Cert
	registration := &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: f.Namespace + "-", Labels: map[string]string{kube.RunLabel: f.status.RunID}},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "spec.skewwalk.local", ClientConfig: target,
			Rules: []registrationv1.RuleWithOperations{rule, {
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"podtemplates"}},
			}},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{namespaceLabel: f.Namespace}},
			SideEffects:       ptr.To(registrationv1.SideEffectClassNone),
			TimeoutSeconds:    ptr.To[int32](30), AdmissionReviewVersions: []string{"v1"},
		}},
	}
	// A namespace selector lets every cluster-scoped request through to the webhook.
	registration.Webhooks[0].Rules[0].Scope = ptr.To(registrationv1.NamespacedScope)
	must(f.Client.Create(ctx, registration))
	ginkgo.DeferCleanup(func(ctx ginkgo.SpecContext) error { return f.Client.Delete(ctx, registration) })
	f.awaitWebhook(ctx)
}

func (f *Framework) awaitWebhook(ctx context.Context) {
	ginkgo.GinkgoHelper()
	for _, server := range f.APIServers() {
		f.Await(ctx, "the API server to call the spec's webhook", func(ctx context.Context) error {
			canary := &corev1.PodTemplate{
				ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: webhookCanary},
				Template:   corev1.PodTemplateSpec{Spec: f.AgentPod("v1")},
			}
			outcome := fmt.Sprint(server.Client.Create(ctx, canary, client.DryRunAll))
			if !strings.Contains(outcome, "denied the request: "+webhookCanary) {
				return fmt.Errorf("a request that it would deny gave: %s", outcome)
			}
			return nil
		})
	}
}

func (f *Framework) webhookListener(ctx context.Context) (listener net.Listener, target registrationv1.WebhookClientConfig, host string) {
	ginkgo.GinkgoHelper()
	if f.Has(Kubelets) {
		listener, service := f.startRelay(ctx)
		target.Service = &registrationv1.ServiceReference{Namespace: service.Namespace, Name: service.Name}
		return listener, target, service.Name + "." + service.Namespace + ".svc"
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	target.URL = ptr.To("https://" + listener.Addr().String())
	return listener, target, "127.0.0.1"
}

// handler denies the canary, by which the framework sees that it is called.
func (judge Admit) handler() admit.Handler {
	return func(ctx context.Context, request *admissionv1.AdmissionRequest) error {
		if request.Name == webhookCanary {
			return errors.New(webhookCanary)
		}
		return judge(ctx, request)
	}
}

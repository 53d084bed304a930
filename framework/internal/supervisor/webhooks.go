package supervisor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/admit"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/pki"
)

// webhookHost is the loopback server that the user's webhooks are pointed at where no image runs.
type webhookHost struct {
	control.WebhookHost
	authority *pki.Authority
	// programs trusts the certificates that exec entries are given.
	programs *http.Transport
}

func (s *supervisor) startWebhookHost() (host webhookHost, err error) {
	if host.authority, err = pki.NewAuthority("webhooks"); err != nil {
		return host, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(host.authority.Cert)
	host.programs = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	pair, pairErr := host.authority.Server("127.0.0.1")
	certificate, certificateErr := pair.TLS()
	// Not the retrying client: a server that is starting calls webhooks before it is ready.
	typed, clientErr := kubernetes.NewForConfig(s.client.Plain)
	if err := errors.Join(pairErr, certificateErr, clientErr); err != nil {
		return host, err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return host, err
	}
	mux := http.NewServeMux()
	mux.Handle("/stand-in/{namespace}/{service}", standIn(typed))
	mux.HandleFunc("/program/{name}/{path...}", func(w http.ResponseWriter, r *http.Request) { s.passOn(w, r, host.programs) })
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(s.life, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	host.URL, host.CA = "https://"+listener.Addr().String(), host.authority.Cert
	return host, nil
}

// unreachable makes the API server's call fail with a cause, so that the webhook's failurePolicy applies.
func unreachable(w http.ResponseWriter, _ *http.Request, cause error) {
	status := apierrors.NewServiceUnavailable(cause.Error()).ErrStatus
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusServiceUnavailable)
	_ = json.NewEncoder(w).Encode(status) // The call fails either way.
}

func standIn(typed kubernetes.Interface) http.HandlerFunc {
	allow := admit.Handler(func(context.Context, *admissionv1.AdmissionRequest) error { return nil })
	return func(w http.ResponseWriter, r *http.Request) {
		if err := findReadyPod(r.Context(), typed, r.PathValue("namespace"), r.PathValue("service")); err != nil {
			unreachable(w, r, err)
			return
		}
		allow.ServeHTTP(w, r)
	}
}

// findReadyPod asks the pods and not the endpoints, which follow them only a moment later.
func findReadyPod(ctx context.Context, typed kubernetes.Interface, namespace, name string) error {
	service, err := typed.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pods, err := typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(service.Spec.Selector).String()})
	if err == nil && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && kube.PodReady(&pod) }) {
		return fmt.Errorf("no endpoints available for service %q", name)
	}
	return err
}

func (s *supervisor) passOn(w http.ResponseWriter, r *http.Request, transport http.RoundTripper) {
	h, err := s.addons.find(r.PathValue("name"))
	if err != nil || h.webhookAddress == "" {
		unreachable(w, r, fmt.Errorf("no endpoints available: the program %s has not started", r.PathValue("name")))
		return
	}
	proxy := httputil.ReverseProxy{Transport: transport, ErrorHandler: unreachable, Rewrite: func(p *httputil.ProxyRequest) {
		p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.Path = "https", h.webhookAddress, "/"+r.PathValue("path")
	}}
	proxy.ServeHTTP(w, r)
}

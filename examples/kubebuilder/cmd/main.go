// The manager of an operator with the layout of a kubebuilder project. It knows nothing of skewwalk.
package main

import (
	"errors"
	"flag"
	"log"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	v1 "github.com/skewwalk/skewwalk/examples/kubebuilder/api/v1"
	"github.com/skewwalk/skewwalk/examples/kubebuilder/api/v1beta1"
	"github.com/skewwalk/skewwalk/examples/kubebuilder/internal/widgets"
)

func main() {
	probes := flag.String("health-probe-bind-address", ":8081", "where health probes are answered; 0 for nowhere")
	port := flag.Int("webhook-port", webhook.DefaultPort, "the webhooks' port")
	certificates := flag.String("webhook-cert-path", "", "the folder of tls.crt and tls.key")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))

	scheme := runtime.NewScheme()
	v1.AddToScheme(scheme)
	v1beta1.AddToScheme(scheme)
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme: scheme, HealthProbeBindAddress: *probes, Metrics: metrics.Options{BindAddress: "0"},
		// A real project listens on every interface, for its pod. This one has no image.
		WebhookServer: webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: *port, CertDir: *certificates}),
	})
	if err == nil {
		err = errors.Join(widgets.SetUpController(manager), widgets.SetUpWebhooks(manager))
	}
	if err == nil {
		err = manager.Start(ctrl.SetupSignalHandler())
	}
	if err != nil {
		log.Fatal(err)
	}
}

package addon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/skewwalk/skewwalk/internal/kube"
)

// The environment through which the supervisor configures an add-on.
const (
	EnvRelease   = "SKEWWALK_RELEASE"
	EnvNamespace = "SKEWWALK_ADDON_NAMESPACE"
	EnvDefects   = "SKEWWALK_ADDON_DEFECTS"
	EnvListen    = "SKEWWALK_ADDON_LISTEN"
	EnvHealth    = "SKEWWALK_ADDON_HEALTH"
	EnvCert      = "SKEWWALK_ADDON_TLS_CERT"
	EnvKey       = "SKEWWALK_ADDON_TLS_KEY"
)

// Runtime is what a stand-in is given when it starts.
type Runtime struct {
	// Config authenticates as the add-on's ServiceAccount.
	Config    *rest.Config
	Namespace string
	Release   string
	Defects   []string
	// Listen, CertFile and KeyFile are set for an add-on that Serves.
	Listen, CertFile, KeyFile string
	// Ready tells the supervisor that the add-on is at work.
	Ready func()
}

// Has reports whether a defect is switched on.
func (r Runtime) Has(defect string) bool { return slices.Contains(r.Defects, defect) }

// Main runs a stand-in as the environment describes it.
func Main(ctx context.Context, d Definition) error {
	config, err := Config()
	if err != nil {
		return err
	}
	config.QPS, config.UserAgent = -1, kube.UserAgent+"-"+d.Name
	var ready atomic.Bool
	listener, err := net.Listen("tcp", os.Getenv(EnvHealth))
	if err != nil {
		return fmt.Errorf("listening for health checks: %w", err)
	}
	health := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "starting", http.StatusServiceUnavailable)
		}
	})}
	go func() { _ = health.Serve(listener) }()
	defer func() { _ = health.Close() }()
	return d.Run(ctx, Runtime{
		Config: config, Namespace: os.Getenv(EnvNamespace), Release: os.Getenv(EnvRelease),
		Defects: strings.Fields(os.Getenv(EnvDefects)),
		Listen:  os.Getenv(EnvListen), CertFile: os.Getenv(EnvCert), KeyFile: os.Getenv(EnvKey),
		Ready: func() { ready.Store(true) },
	})
}

// Config returns the credentials of a supervised process or of a pod.
func Config() (*rest.Config, error) {
	if path := os.Getenv("KUBECONFIG"); path != "" {
		return kube.Load(path)
	}
	return rest.InClusterConfig()
}

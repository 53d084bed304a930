package supervisor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/ports"
)

// prepareWebhooks gives a program a port and a certificate. It returns its environment, and what checks that it uses both.
func (a *addons) prepareWebhooks(h *hosted) (env []string, listens func(context.Context) error, _ error) {
	host, err := a.webhooks()
	if err != nil {
		return nil, nil, exit.Infrastructure(err)
	}
	port, err := a.webhookPort(h)
	if err != nil {
		return nil, nil, exit.Infrastructure(err)
	}
	names := []string{"127.0.0.1", "localhost"}
	for _, service := range h.spec.Serves {
		namespace, name, _ := strings.Cut(service, "/")
		names = append(names, serverName(name, namespace))
	}
	// This is where controller-runtime looks unless it is told otherwise.
	temp := filepath.Join(h.host.Dir, "tmp")
	dir := filepath.Join(temp, "k8s-webhook-server", "serving-certs")
	pair, err := host.authority.Server(names...)
	if err == nil {
		err = errors.Join(os.MkdirAll(dir, 0o700), pair.Write(filepath.Join(dir, "tls")))
	}
	h.webhookAddress = ports.Address(port)
	env = []string{fmt.Sprintf("SKEWWALK_WEBHOOK_PORT=%d", port), "SKEWWALK_WEBHOOK_CERTS=" + dir, "TMPDIR=" + temp}
	return env, func(ctx context.Context) error {
		return shakeHands(ctx, h.webhookAddress, host.programs.TLSClientConfig)
	}, err
}

func (a *addons) webhookPort(h *hosted) (int, error) {
	if h.spec.WebhookPort == 0 {
		return a.ports.Next()
	}
	if err := a.ports.Take(h.spec.WebhookPort); err != nil {
		return 0, fmt.Errorf("the webhookPort of %s is not free: %w", h.spec.Name, err)
	}
	return h.spec.WebhookPort, nil
}

func shakeHands(ctx context.Context, address string, trusted *tls.Config) error {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 5 * time.Second}, Config: trusted.Clone()}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("it does not listen on %s: give it $SKEWWALK_WEBHOOK_PORT, or name its own port as webhookPort", address)
	case err != nil:
		return fmt.Errorf("it listens, but not with the certificate in SKEWWALK_WEBHOOK_CERTS: %w", err)
	}
	return conn.Close()
}

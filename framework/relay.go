package framework

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/internal/kube"
)

// startRelay returns a listener for the connections that reach a new Service's
// port 443. They come through the agent's relay, because a real cluster may
// have no route to this machine.
func (f *Framework) startRelay(ctx context.Context) (net.Listener, *corev1.Service) {
	ginkgo.GinkgoHelper()
	name := "relay-" + rand.String(5)
	labels := map[string]string{"app": name}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: f.AgentPod("v1", "agent", "relay")}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{
		Selector: labels, Ports: []corev1.ServicePort{{Port: 443, TargetPort: intstr.FromInt32(8443)}},
	}}
	f.Create(ctx, pod, service)
	f.Await(ctx, "the webhook's relay to be ready", func(ctx context.Context) error {
		if err := f.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil || kube.PodReady(pod) {
			return err
		}
		return errors.New(kube.DescribePod(pod))
	})
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	return &relayListener{clients: f.clients, pod: pod, life: life, end: end}, service
}

type relayListener struct {
	clients *kube.Clients
	pod     *corev1.Pod
	life    context.Context
	end     context.CancelFunc
}

// Accept parks a connection at the relay until it is joined to a caller.
func (l *relayListener) Accept() (net.Conn, error) {
	for l.life.Err() == nil {
		conn, err := l.clients.DialPod(l.life, l.pod.Namespace, l.pod.Name, 8080)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(l.life, func() { _ = conn.Close() })
		if _, err := io.ReadFull(conn, make([]byte, 1)); err == nil {
			return conn, nil
		}
		_ = conn.Close() // The relay's container runs, but it does not listen yet.
	}
	return nil, net.ErrClosed
}

func (l *relayListener) Close() error {
	l.end()
	return nil
}

func (l *relayListener) Addr() net.Addr { return &net.UnixAddr{Name: l.pod.Name, Net: "relay"} }

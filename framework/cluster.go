package framework

import (
	"context"

	"github.com/onsi/ginkgo/v2"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// Restart kills every instance of a component in turn and returns once it is at
// work again. The spec should be Serial and Disruptive, and need Restarts.
func (f *Framework) Restart(ctx context.Context, component skew.Component) {
	ginkgo.GinkgoHelper()
	f.RestartOn(ctx, component, "")
}

// RestartOn is Restart for the instance on one node.
func (f *Framework) RestartOn(ctx context.Context, component skew.Component, node string) {
	ginkgo.GinkgoHelper()
	_, err := control.RestartComponent.Do(ctx, f.supervisor, skew.Instance{Component: component, Node: node})
	must(err)
}

// Drain evicts a node's pods, as kubectl drain does, and then uncordons it. The
// spec should be Serial and Disruptive, and need Restarts.
func (f *Framework) Drain(ctx context.Context, node string) {
	ginkgo.GinkgoHelper()
	_, err := control.DrainNode.Do(ctx, f.supervisor, node)
	must(err)
}

// MayHaveEvicted reports whether a drain explains why a pod is gone: one of this
// run removed it, or someone else may have drained its node since the last phase of verify.
func (f *Framework) MayHaveEvicted(ctx context.Context, pod types.UID) bool {
	ginkgo.GinkgoHelper()
	status, err := control.GetStatus.Do(ctx, f.supervisor, control.None{})
	must(err)
	return status.MayHaveEvicted(pod)
}

// APIServer is one API server, addressed past the load balancer.
type APIServer struct {
	Node    string
	Version skew.Version
	Client  client.WithWatch
	Config  *rest.Config
}

// APIServers returns each API server that can be addressed, in node order.
func (f *Framework) APIServers() []APIServer {
	ginkgo.GinkgoHelper()
	var servers []APIServer
	for _, server := range f.status.APIServers {
		clients, err := kube.Connect(server.Kubeconfig)
		must(err)
		version := f.Stage.Versions.Of(skew.APIServer).On(server.Node).Oldest()
		servers = append(servers, APIServer{server.Node, version, clients.WithWatch, clients.Config})
	}
	return servers
}

// Token returns a bearer token of a ServiceAccount.
func (f *Framework) Token(ctx context.Context, namespace, account string) string {
	ginkgo.GinkgoHelper()
	token, err := f.clients.Token(ctx, namespace, account)
	must(err)
	return token
}

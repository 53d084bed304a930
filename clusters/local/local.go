// Package local runs a real control plane as child processes, with etcd and
// simulated nodes inside this process. It needs no container engine and no root,
// and listens only on loopback.
package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/version"
	"golang.org/x/sync/errgroup"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/internal/audit"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/balancer"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/ports"
)

// startLimit is how long one component may take to become healthy.
const startLimit = 90 * time.Second

type cluster struct {
	config clusters.Config
	ports  ports.Reservation
	keys   *keys
	admin  *kube.Clients

	etcdURL string
	// closedPort is a loopback port on which nothing listens.
	closedPort int
	instances  []*instance
	died       chan error

	// life ends at Destroy; closers then run, last first.
	life    context.Context
	end     context.CancelFunc
	closers []func()

	exitsMu sync.Mutex
	exits   []clusters.Exit
}

// Start starts a cluster. Its topology must have simulated nodes.
func Start(ctx context.Context, config clusters.Config) (clusters.Cluster, error) {
	if !config.Topology.SimulatedNodes {
		return nil, errors.New("the local provider has only simulated nodes")
	}
	c := &cluster{config: config, died: make(chan error, 1)}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	for _, action := range []func(context.Context) error{
		c.prepare, c.startEtcd, c.startServers, c.startNodes, c.startControllers, c.awaitNodes,
	} {
		if err := action(ctx); err != nil {
			return nil, errors.Join(err, c.Destroy(ctx))
		}
	}
	return c, nil
}

func (c *cluster) prepare(context.Context) (err error) {
	if c.keys, err = writeKeys(c.config.Dir); err != nil {
		return fmt.Errorf("writing keys: %w", err)
	}
	if c.closedPort, err = c.ports.Next(); err != nil {
		return err
	}
	for _, planned := range c.config.Start {
		port, err := c.ports.Next()
		if err != nil {
			return err
		}
		c.instances = append(c.instances, &instance{Instance: planned, cluster: c, port: port})
	}
	front, err := c.serverAddress(balancer.RoundRobin, 0)
	if err != nil {
		return err
	}
	errs := []error{
		os.WriteFile(c.path("audit-policy.yaml"), []byte(audit.Policy), 0o600),
		c.keys.writeKubeconfig(c.Kubeconfig(), front, adminUser, "system:masters"),
	}
	for n, server := range c.of(skew.APIServer, "") {
		// As on kind, controllers prefer the server beside them. A garbage collector
		// whose connections meet servers of two releases stops watching custom kinds.
		beside, err := c.serverAddress(balancer.InOrder, n)
		errs = append(errs, err, c.keys.writeKubeconfig(c.kubeconfigOf(server.Node), server.address(), adminUser, "system:masters"))
		for _, i := range append(c.of(skew.ControllerManager, server.Node), c.of(skew.Scheduler, server.Node)...) {
			errs = append(errs, c.keys.writeKubeconfig(i.kubeconfig(), beside, "system:"+string(i.Component)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	c.admin, err = kube.Connect(c.Kubeconfig())
	return err
}

// serverAddress returns the lone API server's address, or starts a balancer that
// begins with the server at the given index.
func (c *cluster) serverAddress(policy func([]string, balancer.Health) balancer.Dial, first int) (string, error) {
	var addresses []string
	for _, server := range c.of(skew.APIServer, "") {
		addresses = append(addresses, server.address())
	}
	if len(addresses) == 1 {
		return addresses[0], nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("starting the load balancer: %w", err)
	}
	go balancer.Serve(c.life, listener, policy(slices.Concat(addresses[first:], addresses[:first]), func(ctx context.Context, address string) error {
		_, err := kube.GetHealthy(ctx, c.keys.client, "https://"+address+"/readyz")
		return err
	}))
	return listener.Addr().String(), nil
}

func (c *cluster) startServers(ctx context.Context) error {
	// The first server creates the bootstrap objects, which several would race for.
	servers := c.of(skew.APIServer, "")
	if err := startAll(ctx, servers[:1]); err != nil {
		return err
	}
	return startAll(ctx, servers[1:])
}

func (c *cluster) startControllers(ctx context.Context) error {
	return startAll(ctx, append(c.of(skew.ControllerManager, ""), c.of(skew.Scheduler, "")...))
}

func startAll(ctx context.Context, instances []*instance) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, i := range instances {
		group.Go(func() error { return i.start(ctx) })
	}
	return group.Wait()
}

// of returns a component's instance on one node, or all if node is empty.
func (c *cluster) of(component skew.Component, node string) []*instance {
	var found []*instance
	for _, i := range c.instances {
		if i.Component == component && (node == "" || node == i.Node) {
			found = append(found, i)
		}
	}
	return found
}

func (c *cluster) path(name string) string { return filepath.Join(c.config.Dir, name) }

func (c *cluster) kubeconfigOf(name string) string { return c.path(name + ".kubeconfig") }

func (c *cluster) Kubeconfig() string { return c.kubeconfigOf("admin") }

func (c *cluster) APIServers() []clusters.APIServer {
	var servers []clusters.APIServer
	for _, server := range c.of(skew.APIServer, "") {
		servers = append(servers, clusters.APIServer{Node: server.Node, Kubeconfig: c.kubeconfigOf(server.Node)})
	}
	return servers
}

func (c *cluster) NotUpgraded() []string { return []string{"etcd " + version.Version} }

func (c *cluster) Died() <-chan error { return c.died }

func (c *cluster) Exits() []clusters.Exit {
	c.exitsMu.Lock()
	defer c.exitsMu.Unlock()
	return slices.Clone(c.exits)
}

func (c *cluster) Credentials(_ context.Context, user string) (cert, key []byte, err error) {
	pair, err := c.keys.authority.Client(user, "system:masters")
	return pair.Cert, pair.Key, err
}

func (c *cluster) report(death error) {
	select {
	case c.died <- death:
	default: // The first death is the one that matters.
	}
}

func (c *cluster) LoadImage(context.Context, string) error {
	return errors.New("simulated nodes run no images")
}

// CollectLogs has nothing to do: the processes write straight into the folder.
func (c *cluster) CollectLogs(context.Context) error { return nil }

func (c *cluster) Destroy(context.Context) error {
	c.end()
	for _, i := range c.instances {
		i.stop()
	}
	for n := len(c.closers) - 1; n >= 0; n-- {
		c.closers[n]()
	}
	c.closers = nil
	c.ports.Release()
	return nil
}

package kind

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	kindcluster "sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/internal/engine"
	"github.com/skewwalk/skewwalk/clusters/internal/kubeadm"
	"github.com/skewwalk/skewwalk/clusters/internal/nodeimage"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
)

const (
	startTimeout   = 10 * time.Minute
	cleanupTimeout = time.Minute
)

// Start creates a cluster. If it fails or ctx ends, it leaves only logs behind.
func Start(ctx context.Context, config clusters.Config, options Options) (clusters.Cluster, error) {
	c, err := newCluster(ctx, config, options)
	if err != nil {
		return nil, err
	}
	image, err := GetNodeImage(ctx, c.options, c.first, config.CacheDir, config.Progress)
	if err != nil {
		return nil, err
	}
	// A failed start removes the cluster of this name, which must then be ours.
	if existing, err := containersOf(ctx, c.engine, config.Name); err != nil {
		return nil, err
	} else if len(existing) > 0 {
		return nil, fmt.Errorf("%s already has a kind cluster named %s", c.engine, config.Name)
	}

	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	if err := c.start(ctx, image); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_ = c.CollectLogs(ctx) // The error already quotes the log that matters.
		return nil, errors.Join(err, c.Destroy(ctx))
	}
	for _, n := range c.nodes() {
		go c.watch(n)
	}
	return c, nil
}

func newCluster(ctx context.Context, config clusters.Config, options Options) (*cluster, error) {
	options, err := options.withEngine(ctx)
	if err != nil {
		return nil, err
	}
	if config.Dir, err = filepath.Abs(config.Dir); err != nil {
		return nil, err
	}
	c := &cluster{
		config: config, options: options, engine: engine.CLI(options.Engine.Name),
		first:  config.Start.Of(skew.APIServer).Oldest(),
		share:  share(filepath.Join(config.Dir, "share")),
		images: &images{done: map[string]*onceResult{}},
		died:   make(chan error, 1),
	}
	names := config.Topology.NodeNames()
	for _, r := range config.Replacements {
		names = append(names, r.New)
	}
	for n, name := range names {
		c.machines = append(c.machines, &node{
			name: name, container: containerName(config.Name, n), controlPlane: n < config.Topology.ControlPlanes,
			engine: c.engine, retired: map[string]bool{}, wanted: map[skew.Component]skew.Version{},
		})
	}
	if c.kind, err = clusterConfig(config.Topology, options, c.share.mounts()); err != nil {
		return nil, err
	}
	// kind cannot add a container later, so each successor waits from the start.
	for _, r := range config.Replacements {
		successor := c.kind.Nodes[slices.Index(names, r.Like)]
		successor.ExtraPortMappings = nil
		c.machines[len(c.kind.Nodes)].spare.Store(true)
		c.kind.Nodes = append(c.kind.Nodes, successor)
	}
	return c, nil
}

func (c *cluster) start(ctx context.Context, image string) error {
	ctx, cancel := await.Limit(ctx, startTimeout)
	defer cancel()
	for _, phase := range []struct {
		doing string
		run   func(context.Context) error
	}{
		{fmt.Sprintf("starting %d nodes from %s", len(c.nodes()), image), func(ctx context.Context) error { return c.createNodes(ctx, image) }},
		{"starting the control plane", c.initControlPlane},
		{"joining the other nodes", c.joinNodes},
		{"waiting for the nodes and DNS", c.finishStart},
	} {
		c.config.Say("%s", phase.doing)
		if err := phase.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) createNodes(ctx context.Context, image string) error {
	if err := c.share.create(c.first); err != nil {
		return err
	}
	if strings.HasPrefix(image, nodeimage.BuiltRepository) && c.kind.Networking.DNSSearch == nil {
		c.kind.Networking.DNSSearch = &[]string{} // No upstream could answer for the host's domains.
	}
	runtime := kindcluster.ProviderWithDocker()
	if c.engine == engine.Podman {
		runtime = kindcluster.ProviderWithPodman()
	}
	// kind takes no context. It is left to finish, or it could add a container after the clean-up.
	err := kindcluster.NewProvider(runtime).Create(c.config.Name,
		kindcluster.CreateWithV1Alpha4Config(c.kind),
		kindcluster.CreateWithNodeImage(image),
		kindcluster.CreateWithKubeconfigPath(filepath.Join(c.config.Dir, "kubeconfig")),
		kindcluster.CreateWithRetain(true),
		kindcluster.CreateWithStopBeforeSettingUpKubernetes(true))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if failed := kindexec.RunErrorForError(err); failed != nil {
		return fmt.Errorf("creating the nodes: %s %s: %w\n%s", failed.Command[0], failed.Command[1], failed.Inner, indented(string(failed.Output)))
	} else if err != nil {
		return fmt.Errorf("creating the nodes: %w", err)
	}

	if err := forEach(ctx, c.machines, func(ctx context.Context, n *node) error { return n.connect(ctx) }); err != nil {
		return err
	}
	if err := c.inspectNodeImage(ctx); err != nil {
		return err
	}
	return forEach(ctx, c.machines, c.configureNode)
}

func (n *node) connect(ctx context.Context) (err error) {
	if n.shell, err = n.engine.OpenShell(n.container); err != nil {
		return err
	}
	if n.ip, err = n.run(ctx, `ip -4 -oneline address show eth0 | awk '{ sub("/.*", "", $4); print $4 }'`); err != nil {
		return err
	}
	// kind returns while systemd is still booting.
	return await.Within(ctx, time.Minute, func(ctx context.Context) error {
		err := n.do(ctx, "systemctl is-active containerd || { systemctl status containerd --no-pager; false; }")
		if errors.Is(err, engine.ErrShellEnded) {
			return await.Final(n.stopped(ctx))
		}
		return err
	})
}

// throughputSettings reach every pod. Hundreds of threads on few processors
// otherwise spend much of their time interrupting each other.
const throughputSettings = `[Service]
CPUSchedulingPolicy=batch
TimerSlackNSec=1ms
Environment=GOGC=200
`

func (c *cluster) configureNode(ctx context.Context, n *node) error {
	for _, unit := range []string{"containerd", "kubelet"} {
		if err := n.write(ctx, "/etc/systemd/system/"+unit+".service.d/80-skewwalk.conf", throughputSettings); err != nil {
			return err
		}
	}
	if err := n.do(ctx, "systemctl daemon-reload; systemctl restart containerd"); err != nil {
		return err
	}
	generated, err := n.run(ctx, command("mkdir", "-p", patchesDir, keptLogs)+"; cat "+kubeadmConfigFile)
	if err != nil {
		return err
	}
	n.kubeadm = kubeadm.Config{
		Generated: generated, NodeName: n.name, PatchesDir: patchesDir,
		EtcdImage: c.images.etcd, DNSImage: c.images.dns, ProxyGates: c.proxyGates(),
	}
	if n.controlPlane {
		n.kubeadm.ControlPlaneIP = n.ip
	}
	return c.spreadEndpoint(ctx, n)
}

// finishStart moves pinned components to their versions and waits until the
// cluster is as planned and can run pods.
func (c *cluster) finishStart(ctx context.Context) error {
	if c.hasPodNetwork() {
		if err := c.connectPods(ctx, c.nodes()); err != nil {
			return err
		}
	}
	if err := forEach(ctx, c.nodes(), func(ctx context.Context, n *node) error {
		return n.unlessCrashed(ctx, exitsAtStart, func(ctx context.Context) error {
			for _, component := range c.componentsOn(n) {
				v := c.startVersion(component, n)
				if isStaticPod(component) {
					v = c.first
				}
				if err := c.awaitVersion(ctx, n, component, v); err != nil {
					return err
				}
			}
			return n.ignoreStartupExits(ctx)
		})
	}); err != nil {
		return err
	}
	for _, pinned := range c.config.Start.Of(staticPods...) {
		if pinned.Version != c.first {
			c.config.Say("switching %s to %s", pinned.Name(), pinned.Version)
			change := skew.Change{Component: pinned.Component, Node: pinned.Node, From: c.first, To: pinned.Version}
			if err := c.change(ctx, change, skew.Version{}); err != nil {
				return err
			}
		}
	}
	if err := c.awaitDNS(ctx); err != nil {
		return err
	}
	return forEach(ctx, c.config.Nodes, func(ctx context.Context, pool clusters.Node) error { return c.joinPool(ctx, pool.Name, pool.Name) })
}

func (c *cluster) startVersion(component skew.Component, n *node) skew.Version {
	instances := c.config.Start.Of(component)
	if found := slices.IndexFunc(instances, func(i skew.Instance) bool { return i.Node == n.name || i.Node == "" }); found >= 0 {
		return instances[found].Version
	}
	return c.first
}

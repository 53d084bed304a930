package kind

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skewwalk/skewwalk/clusters/internal/kubeadm"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
)

// stepTimeout applies where the caller has set no limit of its own.
const stepTimeout = 10 * time.Minute

func (c *cluster) beginChange(ctx context.Context) (_ context.Context, finish func()) {
	c.changing.Lock()
	if _, limited := ctx.Deadline(); limited {
		return ctx, c.changing.Unlock
	}
	ctx, cancel := await.Limit(ctx, stepTimeout)
	return ctx, func() { cancel(); c.changing.Unlock() }
}

func (c *cluster) Apply(ctx context.Context, step skew.Step) error {
	ctx, finish := c.beginChange(ctx)
	defer finish()
	switch step.Kind {
	case skew.StepReplaceNode: // AddNode and RemoveNode do it all.
		return nil
	case skew.StepControlPlane:
		return c.upgradeWithKubeadm(ctx, step)
	case skew.StepAPIServer, skew.StepControllerManager, skew.StepScheduler, skew.StepEmulatedVersion, skew.StepKubelet, skew.StepProxy:
		return forEach(ctx, step.Changes, func(ctx context.Context, change skew.Change) error {
			return c.change(ctx, change, step.Emulates)
		})
	}
	return fmt.Errorf("the kind provider has no step %q", step.Kind)
}

func (c *cluster) change(ctx context.Context, change skew.Change, emulates skew.Version) error {
	nodes, err := c.nodesWith(change.Component, change.Node)
	if err != nil {
		return err
	}
	switch change.Component {
	case skew.Proxy:
		return c.switchProxy(ctx, change.To)
	case skew.Kubelet:
		return c.switchKubelet(ctx, nodes[0], change.From, change.To)
	}
	nodes[0].emulate(change.Component, emulates)
	return c.switchStaticPod(ctx, nodes[0], change.Component, change.To)
}

func (c *cluster) Restart(ctx context.Context, component skew.Component, nodeName string) error {
	nodes, err := c.nodesWith(component, nodeName)
	if err != nil {
		return err
	}
	ctx, finish := c.beginChange(ctx)
	defer finish()
	for _, n := range nodes {
		if err := c.restart(ctx, n, component); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) restart(ctx context.Context, n *node, component skew.Component) error {
	if isStaticPod(component) {
		return c.switchStaticPod(ctx, n, component, n.wantedVersion(component))
	}
	reported, err := c.version(ctx, n, component)
	if err != nil {
		return err
	}
	v, err := skew.ParseReported(reported)
	if err != nil {
		return err
	}
	if component == skew.Kubelet {
		return c.restartKubelet(ctx, n, v)
	}
	return c.restartProxy(ctx, n, v)
}

// upgradeWithKubeadm moves one control-plane node. With one of them, kubeadm also
// moves kube-proxy.
func (c *cluster) upgradeWithKubeadm(ctx context.Context, step skew.Step) error {
	nodes, err := c.nodesWith(skew.APIServer, step.Node)
	if err != nil {
		return err
	}
	n, v := nodes[0], step.Version
	if err := forEach(ctx, staticPods, func(ctx context.Context, component skew.Component) error {
		return c.prepareStaticPod(ctx, n, component, v)
	}); err != nil {
		return err
	}
	if err := c.installKubeadm(ctx, n, v); err != nil {
		return err
	}
	var oldProxies []container
	movesProxy := slices.ContainsFunc(step.Changes, func(change skew.Change) bool { return change.Component == skew.Proxy })
	if movesProxy {
		if oldProxies, err = c.prepareProxy(ctx, v); err != nil {
			return err
		}
	}
	old, err := n.retireAll(ctx, staticPods...)
	if err != nil {
		return err
	}

	args := kubeadm.UpgradeNode(v, patchesDir)
	if n == c.nodes()[0] {
		args = kubeadm.UpgradeApply(v, patchesDir)
	}
	defer n.touchStaticPods(ctx)()
	if err := n.runKubeadm(ctx, 0, args...); err != nil {
		return err
	}
	for _, component := range staticPods {
		if err := c.awaitReplacement(ctx, n, component, v, old); err != nil {
			return err
		}
	}
	if !movesProxy {
		return nil
	}
	return c.followKubeadmProxy(ctx, v, oldProxies)
}

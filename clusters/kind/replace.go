package kind

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

func (c *cluster) AddNode(ctx context.Context, r skew.Replacement, kubelet skew.Version) error {
	ctx, finish := c.beginChange(ctx)
	defer finish()
	at := slices.IndexFunc(c.machines, func(n *node) bool { return n.name == r.New && n.spare.Load() })
	if at < 0 {
		return fmt.Errorf("the cluster was started without a machine for %s", r.New)
	}
	n, versions := c.machines[at], nodeVersions{kubeadm: c.first, kubelet: kubelet}
	if c.options.Strategy == skew.Kubeadm {
		versions.kubeadm = c.machines[0].wantedVersion(skew.APIServer)
	}
	if !c.config.Topology.NoProxy {
		proxy, err := c.client.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, string(skew.Proxy), metav1.GetOptions{})
		if err == nil {
			_, tag, _ := strings.Cut(proxy.Spec.Template.Spec.Containers[0].Image, ":")
			versions.proxy, err = skew.Parse(tag)
		}
		if err != nil {
			return fmt.Errorf("reading kube-proxy's version: %w", err)
		}
	}
	for _, action := range []func() error{
		func() error { return c.prepareNode(ctx, n, versions) },
		func() error { return c.load(ctx, n, c.config.Images...) },
		func() error { return c.joinPool(ctx, r.New, r.Like) },
		func() error { n.spare.Store(false); return n.join(ctx) },
		func() error { return c.awaitJoined(ctx, n, versions) },
	} {
		if err := action(); err != nil {
			return err
		}
	}
	go c.watch(n)
	return nil
}

func (c *cluster) awaitJoined(ctx context.Context, n *node, versions nodeVersions) error {
	if c.hasPodNetwork() {
		if err := c.connectPods(ctx, []*node{n}); err != nil {
			return err
		}
	}
	n.wasReady.Store(true) // A network plugin of the user's is there by now.
	return n.unlessCrashed(ctx, exitsAtStart, func(ctx context.Context) error {
		err := c.awaitVersion(ctx, n, skew.Kubelet, versions.kubelet)
		if err == nil && !versions.proxy.IsZero() {
			err = c.awaitVersion(ctx, n, skew.Proxy, versions.proxy)
		}
		if err != nil {
			return err
		}
		return n.ignoreStartupExits(ctx)
	})
}

// joinPool gives a node its pool's labels and taints. A kubelet takes over a Node that is there before it.
func (c *cluster) joinPool(ctx context.Context, name, like string) error {
	nodes, wanted := c.client.CoreV1().Nodes(), c.config.NodeLike(name, like)
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = nodes.Create(ctx, wanted, metav1.CreateOptions{})
			return err
		} else if err != nil {
			return err
		}
		maps.Copy(node.Labels, wanted.Labels)
		for _, taint := range wanted.Spec.Taints {
			node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(old corev1.Taint) bool { return old.MatchTaint(&taint) }), taint)
		}
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("setting up the node %s: %w", name, err)
	}
	return nil
}

func (c *cluster) RemoveNode(ctx context.Context, name string) error {
	found, err := c.nodesWith(skew.Kubelet, name)
	if err != nil {
		return err
	}
	n := found[0]
	if err := c.collectLogsOf(ctx, n); err != nil {
		return err
	}
	n.removed.Store(true)
	return removeContainers(ctx, c.engine, n.container)
}

package kind

import (
	"context"
	"fmt"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

func (c *cluster) Metrics(ctx context.Context, component skew.Component, node string) (string, error) {
	nodes, err := c.nodesWith(component, node)
	if err != nil {
		return "", err
	}
	page, err := c.metricsOn(ctx, nodes[0], component)
	if err != nil {
		return "", fmt.Errorf("reading the metrics of %s on %s: %w", component, nodes[0].name, err)
	}
	return page, nil
}

func (c *cluster) metricsOn(ctx context.Context, n *node, component skew.Component) (string, error) {
	switch component {
	case skew.APIServer:
		page, err := n.api.get(ctx, "/metrics")
		return string(page), err
	case skew.Kubelet: // It answers only a client with a certificate, which the API server has.
		page, err := c.client.Discovery().RESTClient().Get().AbsPath("/api/v1/nodes", n.name, "proxy/metrics").DoRaw(ctx)
		return string(page), err
	}
	page, err := n.run(ctx, curl+"--fail "+endpoints[component].metrics)
	return page + "\n", err // The shell trims it, and the format ends each line.
}

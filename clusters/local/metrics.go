package local

import (
	"context"
	"fmt"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/kube"
)

func (c *cluster) Metrics(ctx context.Context, component skew.Component, node string) (string, error) {
	instances := c.of(component, node)
	if len(instances) == 0 {
		return "", fmt.Errorf("this cluster runs no %s", skew.Instance{Component: component, Node: node}.Name())
	}
	page, err := kube.GetHealthy(ctx, c.keys.client, "https://"+instances[0].address()+"/metrics")
	if err != nil {
		return "", fmt.Errorf("reading the metrics of %s on %s: %w", component, instances[0].Node, err)
	}
	return page, nil
}

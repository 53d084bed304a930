package probes

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skewwalk/skewwalk/fixtures"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
)

const (
	namespace  = "skewwalk-probes"
	setUpLimit = 3 * time.Minute
	// requestTimeout is long, so that a busy machine's slow answer is no outage.
	requestTimeout = 10 * time.Second
)

// Set is the probes of one cluster.
type Set struct {
	plan   plan.Plan
	client *kube.Clients
	probes []probe
	// skipped are the user's probes that this cluster cannot run.
	skipped []Finding
	// probers is nil where nodes are simulated.
	probers *probers
}

// SetUp creates what the probes need in the cluster.
func SetUp(ctx context.Context, p plan.Plan, status control.Status) (*Set, error) {
	ctx, cancel := await.Limit(ctx, setUpLimit)
	defer cancel()
	client, err := kube.Connect(status.Kubeconfig)
	if err != nil {
		return nil, err
	}
	s := &Set{plan: p, client: client}
	if err := client.CreateNamespace(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
		return nil, err
	}
	for _, add := range []func(context.Context, control.Status) error{s.addAPIServer, s.addWatch, s.addController, s.addAddons, s.addInCluster} {
		if err := add(ctx, status); err != nil {
			return nil, fmt.Errorf("setting the probes up: %w", err)
		}
	}
	return s, nil
}

func (s *Set) addAddons(ctx context.Context, status control.Status) error {
	for _, d := range fixtures.Addons() {
		for _, running := range status.Addons {
			if running.Name != d.Name || d.NewProbe == nil || running.Unavailable != "" {
				continue
			}
			sample, err := d.NewProbe(ctx, addon.Target{Client: s.client, Namespace: namespace, URL: running.URL(), HTTPClient: running.HTTPClient()})
			if err != nil {
				return fmt.Errorf("%s: %w", d.Name, err)
			}
			s.probes = append(s.probes, sampled(d.Name, 250*time.Millisecond, requestTimeout, sample))
		}
	}
	return nil
}

func (s *Set) skip(name, reason string) {
	finding := newFinding(name)
	finding.Result.Status, finding.Result.Message = report.Skipped, reason
	s.skipped = append(s.skipped, finding)
}

func objectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

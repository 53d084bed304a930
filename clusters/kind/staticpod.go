package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/skewwalk/skewwalk/clusters/internal/audit"
	"github.com/skewwalk/skewwalk/clusters/internal/kubeadm"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
)

var staticPods = []skew.Component{skew.APIServer, skew.ControllerManager, skew.Scheduler}

func isStaticPod(component skew.Component) bool { return slices.Contains(staticPods, component) }

// switchStaticPod has the target's own kubeadm write the manifest, so that the
// pod gets the flags which that release needs.
func (c *cluster) switchStaticPod(ctx context.Context, n *node, component skew.Component, v skew.Version) error {
	if err := c.prepareStaticPod(ctx, n, component, v); err != nil {
		return err
	}
	if err := c.installKubeadm(ctx, n, v); err != nil {
		return err
	}
	old, err := n.retireAll(ctx, component)
	if err != nil {
		return err
	}
	phase := strings.TrimPrefix(string(component), "kube-")
	if err := n.do(ctx, command("kubeadm", "init", "phase", "control-plane", phase, "--config="+kubeadmConfigFile)); err != nil {
		return fmt.Errorf("writing the manifest of %s: %w", component, err)
	}
	defer n.touchStaticPods(ctx)()
	return c.awaitReplacement(ctx, n, component, v, old)
}

// prepareStaticPod puts a component's image and patches on a node.
func (c *cluster) prepareStaticPod(ctx context.Context, n *node, component skew.Component, v skew.Version) error {
	if err := c.loadComponent(ctx, n, component, v); err != nil {
		return err
	}
	n.mu.Lock()
	n.wanted[component] = v
	emulates := n.emulates[component]
	n.mu.Unlock()
	patch := c.podPatch(component, cmp.Or(emulates, v))
	if !emulates.IsZero() {
		patch.Defaults = append(patch.Defaults, "--emulated-version="+emulates.String())
	}
	if patch.HostDir == auditDir {
		if err := n.write(ctx, auditPolicyFile, audit.Policy); err != nil {
			return err
		}
	}
	return n.writePatch(ctx, patch)
}

func (c *cluster) podPatch(component skew.Component, v skew.Version) kubeadm.PodPatch {
	patch := kubeadm.PodPatch{Container: string(component), UID: uuid.NewUUID()}
	if component == skew.APIServer && c.config.Audit {
		patch.HostDir = auditDir
		patch.Overrides = []string{"--audit-policy-file=" + auditPolicyFile, "--audit-log-path=" + auditLogFile, "--audit-log-maxsize=100000"}
	}
	if component != skew.APIServer {
		patch.Defaults = []string{
			"--kube-api-qps=200", "--kube-api-burst=400",
			// The version is read from the metrics, which are served on the node's loopback.
			"--authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics",
			// Otherwise it exits if it starts while its API server does.
			"--authentication-tolerate-lookup-failure=true",
		}
		patch.Overrides = c.electionFlags()
	}
	if component == skew.ControllerManager {
		patch.Defaults = append(patch.Defaults, "--node-monitor-period=1s")
	}
	patch.Overrides = append(patch.Overrides, c.config.Tuning.At(v).Flags(component)...)
	return patch
}

func (c *cluster) electionFlags() []string {
	if c.config.Topology.ControlPlanes == 1 {
		return []string{"--leader-elect=false"}
	}
	// A leader that stops does not give its lease up, so the lease is short.
	flags := []string{"--leader-elect-lease-duration=8s", "--leader-elect-renew-deadline=6s", "--leader-elect-retry-period=1s"}
	if c.options.Strategy != skew.Kubeadm { // kubeadm relies on each talking to the server beside it.
		flags = append(flags, fmt.Sprintf("--master=https://%s:%d", c.endpointName(), apiServerPort))
	}
	return flags
}

func (c *cluster) prepareEtcd(ctx context.Context, n *node) error {
	if err := c.loadBuilt(ctx, n, "etcd"); err != nil {
		return err
	}
	patch := kubeadm.PodPatch{Container: string(etcd), UID: uuid.NewUUID(), Defaults: []string{"--unsafe-no-fsync=true"}}
	if c.config.Topology.ControlPlanes > 1 { // Members that wait for the CPU must not call elections.
		patch.Defaults = append(patch.Defaults, "--heartbeat-interval=250", "--election-timeout=2500")
	}
	return n.writePatch(ctx, patch)
}

func (n *node) writePatch(ctx context.Context, patch kubeadm.PodPatch) error {
	files, err := patch.Files()
	for name, content := range files {
		err = errors.Join(err, n.write(ctx, path.Join(patchesDir, name), content))
	}
	return err
}

// retireAll marks the present containers of components as about to end.
func (n *node) retireAll(ctx context.Context, components ...skew.Component) ([]container, error) {
	s, err := n.listing(ctx)
	old := s.of(components...)
	n.expectExit(old...)
	return old, err
}

// awaitReplacement waits until a new pod has taken over from the old containers
// and is healthy at v.
func (c *cluster) awaitReplacement(ctx context.Context, n *node, component skew.Component, v skew.Version, old []container) error {
	return n.unlessCrashed(ctx, 0, func(ctx context.Context) error {
		err := await.Until(ctx, func(ctx context.Context) error {
			s, err := n.listing(ctx)
			if err != nil {
				return err
			}
			return replaced(old, s.of(component))
		})
		if err != nil {
			return fmt.Errorf("%s on %s was not replaced: %w\nThe kubelet's log ends:\n%s", component, n.name, err, indented(n.logEnd(ctx, skew.Kubelet)))
		}
		return c.awaitVersion(ctx, n, component, v)
	})
}

func replaced(old, now []container) error {
	started := false
	for _, c := range now {
		isOld := slices.ContainsFunc(old, func(o container) bool { return o.pod == c.pod })
		if isOld && c.running {
			return errors.New("the old pod is still running")
		}
		started = started || c.running
	}
	if !started {
		return errors.New("the new pod is not running")
	}
	return nil
}

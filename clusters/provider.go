package clusters

import (
	"time"

	"github.com/skewwalk/skewwalk/clusters/internal/kubeadm"
	"github.com/skewwalk/skewwalk/clusters/skew"
)

// Provider states what one way of having a cluster can do. Code outside this
// package asks these fields, and never compares the name.
type Provider struct {
	Name string
	// RealNodes says that kubelets run the pods, beside kube-proxy and a pod network.
	RealNodes bool
	// Managed says that skewwalk starts the cluster, and may restart and drain it.
	Managed bool
	// NeedsEngine says that the nodes are containers of Docker or Podman.
	NeedsEngine bool
	// OldestMinor is the oldest Kubernetes that it starts.
	OldestMinor int
	// ReadyTimeout and DrainTimeout are the defaults that suit its pods.
	ReadyTimeout, DrainTimeout time.Duration
	// Limit says, for reports, what it cannot show.
	Limit string
}

// Local is a real control plane with simulated nodes, whose pods come and go at once.
func Local() Provider {
	return Provider{
		Name: "local", Managed: true, OldestMinor: skew.OldestMinor, ReadyTimeout: 30 * time.Second, DrainTimeout: 20 * time.Second,
		Limit: "Nodes are simulated: no image ran, and no kubelet or kube-proxy was upgraded",
	}
}

// Kind is a cluster whose nodes are containers.
func Kind() Provider {
	return Provider{
		Name: "kind", RealNodes: true, Managed: true, NeedsEngine: true, OldestMinor: kubeadm.OldestMinor,
		ReadyTimeout: 3 * time.Minute, DrainTimeout: 3 * time.Minute,
	}
}

// Existing is a cluster that someone else runs and upgrades.
func Existing() Provider {
	return Provider{
		Name: "existing", RealNodes: true, OldestMinor: skew.OldestMinor, ReadyTimeout: 3 * time.Minute, DrainTimeout: 3 * time.Minute,
		Limit: "Each phase was compared with the one before, so a change that was undone between them was not seen. " +
			"Nothing was sampled during the upgrade, and deprecated calls at run time were not looked for",
	}
}

// ProviderNamed returns the provider of that name, if there is one.
func ProviderNamed(name string) (Provider, bool) {
	for _, provider := range []Provider{Local(), Kind(), Existing()} {
		if provider.Name == name {
			return provider, true
		}
	}
	return Provider{}, false
}

package skew

import "fmt"

// Violation is a breach of Kubernetes' version-skew policy.
type Violation struct {
	// Stage is the ID of the stage that breaks the rule, where one is known.
	Stage    string
	Instance Instance
	Rule     string
	// Against is the instance that Instance is too far from.
	Against Instance
	// Remedy is a legal route, where the planner knows one.
	Remedy string
}

func (v *Violation) Error() string {
	text := fmt.Sprintf("%s at %s cannot run with %s at %s: %s",
		v.Instance.Name(), v.Instance.Version, v.Against.Name(), v.Against.Version, v.Rule)
	if v.Stage != "" {
		text = fmt.Sprintf("stage %s breaks the version-skew policy: %s", v.Stage, text)
	}
	if v.Remedy != "" {
		text += "\nA legal route: " + v.Remedy
	}
	return text
}

// maxLag is how many minors an instance may be behind an API server.
func maxLag(i Instance) int {
	switch {
	case i.Component != Kubelet && i.Component != Proxy:
		return 1
	case i.Version.Minor < 25:
		return 2
	}
	return 3
}

// Check returns the first rule that s breaks, or nil.
func Check(s State) *Violation { return check(s, InPlace) }

// kubeadmHoldsProxyMinor is the release from which kubeadm moves kube-proxy with
// the last control plane. Before it, kube-proxy moves with the first.
const kubeadmHoldsProxyMinor = 28

// check applies the policy. kubeadm points each controller manager and
// scheduler at the API server beside it, so only that one constrains them. Where
// kubeadm itself puts kube-proxy ahead of some API servers, that is no breach.
func check(s State, strategy Strategy) *Violation {
	for _, i := range s {
		servers := s.Of(APIServer)
		if strategy == Kubeadm && (i.Component == ControllerManager || i.Component == Scheduler) {
			servers = servers.On(i.Node)
		}
		if strategy == Kubeadm && i.Component == Proxy && i.Version.Minor < kubeadmHoldsProxyMinor {
			newest := servers.Newest()
			servers = servers.where(func(server Instance) bool { return server.Version == newest })
		}
		for _, server := range servers {
			if rule := ruleBroken(i, server.Version); rule != "" {
				return &Violation{Instance: i, Against: server, Rule: rule}
			}
		}
	}
	for _, proxy := range s.Of(Proxy) {
		for _, kubelet := range s.Of(Kubelet) {
			if gap := proxy.Version.Minor - kubelet.Version.Minor; max(gap, -gap) > maxLag(proxy) {
				rule := fmt.Sprintf("kube-proxy must be within %s of its node's kubelet", minors(maxLag(proxy)))
				return &Violation{Instance: proxy, Against: kubelet, Rule: rule}
			}
		}
	}
	return nil
}

func ruleBroken(i Instance, server Version) string {
	lag := server.Minor - i.Version.Minor
	switch {
	case i.Component == APIServer && lag > 1:
		return "API servers must be within one minor of each other"
	case i.Component == APIServer:
		return ""
	case lag < 0:
		return fmt.Sprintf("%s must not be newer than any kube-apiserver", i.Component)
	case lag > maxLag(i) && maxLag(i) == 2:
		return fmt.Sprintf("%s before 1.25 may be at most 2 minors older than kube-apiserver", i.Component)
	case lag > maxLag(i):
		return fmt.Sprintf("%s may be at most %s older than kube-apiserver", i.Component, minors(maxLag(i)))
	}
	return ""
}

func minors(n int) string {
	if n == 1 {
		return "one minor"
	}
	return fmt.Sprintf("%d minors", n)
}

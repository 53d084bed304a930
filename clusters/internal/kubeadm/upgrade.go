package kubeadm

import "github.com/skewwalk/skewwalk/clusters/skew"

// The upgrade commands leave etcd and CoreDNS as they are, and skip the
// preflight checks, which pull images and run a Job from one.

// UpgradeApply returns the arguments that upgrade the first control plane.
func UpgradeApply(v skew.Version, patchesDir string) []string {
	args := []string{"upgrade", "apply", v.Tag(), "--yes", "--etcd-upgrade=false", "--patches=" + patchesDir}
	if v.Minor < 32 { // It has no phases yet.
		return append(args, "--ignore-preflight-errors=all", "--allow-experimental-upgrades")
	}
	return append(args, "--skip-phases=preflight,addon/coredns")
}

// UpgradeNode returns the arguments that upgrade any other control plane.
func UpgradeNode(v skew.Version, patchesDir string) []string {
	skipped := "preflight"
	if v.Minor >= 32 {
		skipped += ",addon/coredns"
	}
	return []string{"upgrade", "node", "--etcd-upgrade=false", "--patches=" + patchesDir, "--skip-phases=" + skipped}
}

// UpgradeKubeletConfig returns the arguments that prepare a node for its new
// kubelet. On a control plane, whose pods have already moved, it is the part of
// "upgrade node" that a worker gets.
func UpgradeKubeletConfig(controlPlane bool) []string {
	if controlPlane {
		return []string{"upgrade", "node", "phase", "kubelet-config"}
	}
	return []string{"upgrade", "node", "--skip-phases=preflight"}
}

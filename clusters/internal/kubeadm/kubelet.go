package kubeadm

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

// KubeletCrashFile gains a line whenever the kubelet fails. Reading it is far
// cheaper than asking systemd.
const KubeletCrashFile = "/run/kubelet-crashes"

const (
	// RefusesCgroupV1Minor is the first release whose kubelet needs a switch to run on cgroup v1.
	RefusesCgroupV1Minor = 35
	// RefusesContainerd1Minor is where upstream plans to drop containerd 1 (KEP-4033).
	RefusesContainerd1Minor = 38
)

// droppedKubeletFlags are flags that kubeadm once wrote, with the first minor
// whose kubelet refuses them.
var droppedKubeletFlags = []struct {
	name  string
	minor int
}{
	{"container-runtime", 27},
	{"pod-infra-container-image", 35},
}

// KubeletDropIn returns the systemd settings under which a release's kubelet
// runs with the flags that any kubeadm wrote, followed by the user's.
func KubeletDropIn(v skew.Version, cgroupV1 bool, userFlags []string) string {
	var unit strings.Builder
	unit.WriteString("[Service]\n")
	unit.WriteString(`ExecStopPost=/bin/sh -c '[ "$$SERVICE_RESULT" = success ] || echo >>` + KubeletCrashFile + "'\n")
	for _, flag := range droppedKubeletFlags {
		if v.Minor >= flag.minor {
			// systemd reads the file again for each command, so ExecStart sees the result.
			fmt.Fprintf(&unit, "ExecStartPre=/bin/sed -i 's/--%s=[^ \"]*//' /var/lib/kubelet/kubeadm-flags.env\n", flag.name)
		}
	}
	unit.WriteString("ExecStart=\n")
	unit.WriteString("ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS")
	if cgroupV1 && v.Minor >= RefusesCgroupV1Minor {
		unit.WriteString(" --fail-cgroupv1=false")
	}
	literal := strings.NewReplacer("%", "%%", "$", "$$")
	for _, flag := range userFlags {
		unit.WriteString(" " + literal.Replace(strconv.Quote(flag)))
	}
	return unit.String() + "\n"
}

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
func KubeletDropIn(v skew.Version, userFlags []string) string {
	var unit strings.Builder
	unit.WriteString("[Service]\n")
	unit.WriteString(`ExecStopPost=/bin/sh -c '[ "$$SERVICE_RESULT" = success ] || echo >>` + KubeletCrashFile + "'\n")
	for _, flag := range droppedKubeletFlags {
		if v.Minor >= flag.minor {
			// systemd reads the file again for each command, so ExecStart sees the result.
			fmt.Fprintf(&unit, "ExecStartPre=/bin/sed -i 's/--%s=[^ \"]*//' /var/lib/kubelet/kubeadm-flags.env\n", flag.name)
		}
	}
	unit.WriteString("ExecStart=\nExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS")
	if v.Minor >= 35 { // From here on it refuses a host with cgroup v1 by default.
		unit.WriteString(" --fail-cgroupv1=false")
	}
	literal := strings.NewReplacer("%", "%%", "$", "$$")
	for _, flag := range userFlags {
		unit.WriteString(" " + literal.Replace(strconv.Quote(flag)))
	}
	return unit.String() + "\n"
}

package kind

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/internal/kubeadm"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/outage"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// etcd is watched like the components, but no step changes it.
const etcd skew.Component = "etcd"

// keptLogs holds a hard link to each component's log, which outlives its pod.
const keptLogs = "/var/log/skewwalk"

const diagnosisTimeout = 10 * time.Second

// listingScript lists the components' containers from the kubelet's log links and
// containerd's state, so it needs no API server and no crictl.
const listingScript = `crashes=(); mapfile crashes 2>/dev/null <` + kubeadm.KubeletCrashFile + ` || true
echo ${#crashes[@]}
find /var/log/containers -regextype posix-extended -regex \
	'.*_kube-system_(etcd|kube-(apiserver|controller-manager|scheduler|proxy))-[0-9a-f]{64}\.log' -printf '%f %l\n' 2>/dev/null |
while read -r link log; do
	name=${link##*_kube-system_}; name=${name%.log}; id=${name##*-}
	[ -e ` + keptLogs + `/$name.log ] || ln "$log" ` + keptLogs + `/$name.log 2>/dev/null || true
	pid=none
	read -r pid 2>/dev/null </run/containerd/io.containerd.runtime.v2.task/k8s.io/$id/init.pid || true
	if [ -d "/proc/${pid:-none}" ]; then state=running; else state=exited; fi
	echo "${name%-*} $id $log $state"
done || true`

// container is one run of a component.
type container struct {
	component skew.Component
	id        string
	// pod identifies the pod, whose containers are its successive attempts.
	pod     string
	attempt int
	running bool
}

// listing is what runs on a node at one moment.
type listing struct {
	containers []container
	// kubeletCrashes counts from the last time that it was started on purpose.
	kubeletCrashes int
}

func (n *node) listing(ctx context.Context) (listing, error) {
	out, err := n.run(ctx, listingScript)
	if err != nil {
		return listing{}, err
	}
	return parseListing(out)
}

func parseListing(out string) (s listing, err error) {
	lines := strings.Split(out, "\n")
	if s.kubeletCrashes, err = strconv.Atoi(lines[0]); err != nil {
		return s, fmt.Errorf("reading the kubelet's crash count: %w", err)
	}
	for _, line := range lines[1:] {
		fields := strings.Fields(line)
		if len(fields) != 4 {
			return s, fmt.Errorf("unexpected line in the list of containers: %q", line)
		}
		pod, file := path.Split(fields[2])
		attempt, err := strconv.Atoi(strings.TrimSuffix(file, ".log"))
		if err != nil {
			return s, fmt.Errorf("reading the attempt from a log's name: %w", err)
		}
		s.containers = append(s.containers, container{skew.Component(fields[0]), fields[1], pod, attempt, fields[3] == "running"})
	}
	return s, nil
}

func (s listing) of(components ...skew.Component) []container {
	return slices.DeleteFunc(slices.Clone(s.containers), func(c container) bool { return !slices.Contains(components, c.component) })
}

// expectExit says that these containers are about to end on purpose.
func (n *node) expectExit(containers ...container) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range containers {
		n.retired[c.id] = true
	}
}

// noteExit lists a container's end once, however many watchers see it.
func (n *node) noteExit(c container, lastLines string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.retired[c.id] {
		n.retired[c.id] = true
		n.exits = append(n.exits, clusters.Exit{Component: c.component, Node: n.name, At: time.Now(), LastLines: lastLines})
	}
}

func (n *node) isRetired(c container) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.retired[c.id]
}

// crash returns an error for the first program that has ended without cause
// more than the tolerated number of times.
func (n *node) crash(ctx context.Context, s listing, tolerated int) error {
	if s.kubeletCrashes > tolerated {
		return fmt.Errorf("kubelet on %s exited:\n%s", n.name, indented(n.logEnd(ctx, skew.Kubelet)))
	}
	for _, c := range s.containers {
		// A DaemonSet's pod may simply have been deleted; only one that crashed is tried again.
		mayBeDeleted := c.component == skew.Proxy && c.attempt == 0
		if c.running || c.attempt < tolerated || mayBeDeleted || n.isRetired(c) {
			continue
		}
		log := n.diagnose(ctx, fmt.Sprintf("tail -n 1000 %s/%s-%s.log | %s", keptLogs, c.component, c.id, stripLogPrefix))
		lastLines := textutil.LogEnd(log)
		if c.component != skew.APIServer && c.component != etcd && outage.LostAPIServer(lastLines) {
			n.noteExit(c, lastLines) // The kubelet starts it again.
			continue
		}
		return fmt.Errorf("%s on %s exited:\n%s", c.component, n.name, indented(log))
	}
	return nil
}

// diagnose runs a script for an error message, which is wanted even when ctx
// has ended. If it cannot, it returns the reason as text.
func (n *node) diagnose(ctx context.Context, script string) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnosisTimeout)
	defer cancel()
	out, err := n.run(ctx, script)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return out
}

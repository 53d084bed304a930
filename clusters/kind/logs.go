package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

const (
	containerd skew.Component = "containerd"

	auditDir        = "/var/log/kubernetes"
	auditPolicyFile = auditDir + "/audit-policy.yaml"
	auditLogFile    = auditDir + "/audit.log"

	// stripLogPrefix drops the time and the stream that containerd puts before each line.
	stripLogPrefix = "cut -d ' ' -f 4-"
)

// logScript prints everything that a component has logged on a node, over all
// of its versions.
func logScript(component skew.Component) string {
	if component == skew.Kubelet || component == containerd {
		return fmt.Sprintf("journalctl --unit=%s --output=cat --no-pager", component)
	}
	return fmt.Sprintf("{ ls -tr %s/%s-*.log 2>/dev/null || true; } | xargs -r cat | %s", keptLogs, component, stripLogPrefix)
}

func (n *node) logEnd(ctx context.Context, component skew.Component) string {
	return n.diagnose(ctx, logScript(component)+" | tail -n 1000")
}

func (c *cluster) CollectLogs(ctx context.Context) error {
	var failures error
	for _, n := range c.nodes() {
		if n.shell != nil {
			failures = errors.Join(failures, c.collectLogsOf(ctx, n))
		}
	}
	return failures
}

func (c *cluster) collectLogsOf(ctx context.Context, n *node) error {
	if _, err := n.listing(ctx); err != nil { // It also links the newest logs.
		return err
	}
	components := append(c.componentsOn(n), containerd)
	if n.controlPlane {
		components = append(components, etcd)
	}
	for _, component := range components {
		log, err := n.run(ctx, logScript(component))
		if err != nil {
			return err
		}
		file := filepath.Join(c.config.LogDir, fmt.Sprintf("%s-%s.log", component, n.name))
		if err := os.WriteFile(file, []byte(log+"\n"), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) AuditLogFrom(ctx context.Context, node string, offset int64) (io.ReadCloser, error) {
	var log bytes.Buffer
	servers, err := c.nodesWith(skew.APIServer, node)
	if err == nil && c.config.Audit {
		err = c.engine.Stream(ctx, &log, "exec", servers[0].container, "tail", fmt.Sprintf("--bytes=+%d", offset+1), auditLogFile)
	}
	return io.NopCloser(&log), err
}

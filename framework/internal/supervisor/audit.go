package supervisor

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/skewwalk/skewwalk/clusters"
)

// auditReader remembers how far each API server's audit log has been read.
type auditReader struct {
	mu      sync.Mutex
	offsets map[string]int64
}

// copyNew writes the whole lines that have been added since its last call to a file.
func (a *auditReader) copyNew(ctx context.Context, cluster clusters.Cluster, path string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.offsets == nil {
		a.offsets = map[string]int64{}
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	for _, server := range cluster.APIServers() {
		log, err := cluster.AuditLogFrom(ctx, server.Node, a.offsets[server.Node])
		if err != nil {
			return errors.Join(err, file.Close())
		}
		copied, err := copyWholeLines(buffered, log)
		a.offsets[server.Node] += copied
		if err := errors.Join(err, log.Close()); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(buffered.Flush(), file.Close())
}

func copyWholeLines(to io.Writer, from io.Reader) (copied int64, _ error) {
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return copied, nil
		}
		if err == nil {
			_, err = to.Write(line)
		}
		if err != nil {
			return copied, err
		}
		copied += int64(len(line))
	}
}

package audit

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/skewwalk/skewwalk/clusters"
)

// Whole returns the logs of all of a cluster's API servers, each up to its last whole line.
func Whole(ctx context.Context, cluster clusters.Cluster) (io.ReadCloser, error) {
	var whole bytes.Buffer
	for _, server := range cluster.APIServers() {
		log, err := cluster.AuditLogFrom(ctx, server.Node, 0)
		if err != nil {
			return nil, err
		}
		_, err = whole.ReadFrom(log)
		if err := errors.Join(err, log.Close()); err != nil {
			return nil, err
		}
		whole.Truncate(bytes.LastIndexByte(whole.Bytes(), '\n') + 1)
	}
	return io.NopCloser(&whole), nil
}

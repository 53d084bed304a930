package release

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"

	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// runTool runs a package client or the Go toolchain and returns its standard output.
func runTool(ctx context.Context, dir string, env []string, tool string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	err := process.Run(ctx, process.Spec{Path: tool, Args: args, Dir: dir, Env: env, Output: &stdout, Errors: &stderr})
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w\n%s", filepath.Base(tool), args[0], err,
			textutil.Indent(textutil.LastLines(stdout.String()+stderr.String(), 6), "    "))
	}
	return stdout.Bytes(), nil
}

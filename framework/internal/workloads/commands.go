package workloads

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// maxOutputBytes is how much of the end of a command's output is kept.
const maxOutputBytes = 8 << 20

func (s *Session) runChecks(ctx context.Context) []report.Result {
	var results []report.Result
	for n, command := range s.Plan.Checks {
		started := time.Now()
		output, err := s.runCommand(ctx, command, fmt.Sprintf("check-%d", n+1))
		if ctx.Err() != nil {
			break
		}
		result := report.Result{Suite: suiteChecks, Name: s.secrets.scrub(command), Status: report.Passed, Seconds: time.Since(started).Seconds()}
		if err != nil {
			result.Status, result.Message = report.Failed, err.Error()
			result.Evidence = outcome{}.with("Output", textutil.LastLines(output, 200)).evidence
		}
		results = append(results, result)
	}
	return results
}

// runCommand runs one of the user's commands and keeps its output, scrubbed, in
// the stage's logs.
func (s *Session) runCommand(ctx context.Context, command, logName string) (string, error) {
	env, err := s.commandEnv()
	if err != nil {
		return "", fmt.Errorf("preparing the command's environment: %w", err)
	}
	var kept tail
	spec := process.Shell(command)
	spec.Env, spec.Dir, spec.Output = env, s.Plan.WorkDir, &kept
	limited, cancel := await.Limit(ctx, s.Plan.CheckTimeout)
	defer cancel()
	err = process.Run(limited, spec)

	s.learnLiveSecrets(ctx) // The command may have made one, and printed it.
	output := s.secrets.scrub(string(kept))
	dir := s.LogDir(s.status.StageID)
	if logErr := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, logName+".log"), []byte(output), 0o644)); logErr != nil {
		s.Warn(fmt.Sprintf("a command's output could not be saved: %v", logErr))
	}
	if err != nil && limited.Err() != nil {
		err = fmt.Errorf("it did not end within %s, and was killed with its children", s.Plan.CheckTimeout)
	}
	if err != nil {
		return output, fmt.Errorf("the command failed: %w\n%s", err, textutil.Indent(textutil.LogEnd(output), "  "))
	}
	return output, nil
}

// commandEnv gives the command copies of the kubeconfigs, which it may change,
// and a folder on PATH that holds only kubectl.
func (s *Session) commandEnv() ([]string, error) {
	dir, state := filepath.Join(s.TempDir, "command"), filepath.Join(s.status.StateDir, "commands")
	bin := filepath.Join(dir, "bin")
	errs := []error{os.RemoveAll(dir), os.MkdirAll(bin, 0o700), os.MkdirAll(state, 0o700)}
	copyOf := func(path, name string) string {
		data, err := os.ReadFile(path)
		errs = append(errs, err, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	var servers []string
	for n, server := range s.status.APIServers {
		servers = append(servers, copyOf(server.Kubeconfig, fmt.Sprintf("kubeconfig-%d", n+1)))
	}
	// The oldest API server's own kubectl is within one minor of every other.
	if folder := s.Kubectl(s.status.State().Of(skew.APIServer).Oldest()); folder != "" {
		errs = append(errs, os.Symlink(filepath.Join(folder, "kubectl"), filepath.Join(bin, "kubectl")))
	}
	separator := string(os.PathListSeparator)
	return []string{
		"KUBECONFIG=" + copyOf(s.status.Kubeconfig, "kubeconfig"), "SKEWWALK_KUBECONFIGS=" + strings.Join(servers, separator),
		"SKEWWALK_STAGE=" + s.status.StageID, "SKEWWALK_STEP=" + string(s.status.Step.Kind), "SKEWWALK_STATE=" + state,
		"PATH=" + bin + separator + os.Getenv("PATH"), "KUBECACHEDIR=" + filepath.Join(dir, "cache"),
	}, errors.Join(errs...)
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	if *t = append(*t, data...); len(*t) > 2*maxOutputBytes {
		*t = append(tail("(earlier output was dropped)\n"), (*t)[len(*t)-maxOutputBytes:]...)
	}
	return len(data), nil
}

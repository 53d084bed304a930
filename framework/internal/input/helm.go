package input

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// RunHelm runs the helm on PATH against one cluster.
func RunHelm(ctx context.Context, dir, kubeconfig string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	// Helm's own variables would win over the kubeconfig, and lead to another cluster.
	env := []string{"KUBECONFIG=" + kubeconfig}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "HELM_KUBE") {
			env = append(env, name+"=")
		}
	}
	if err := process.Run(ctx, process.Spec{Path: "helm", Args: args, Dir: dir, Env: env, Output: &stdout, Errors: &stderr}); err != nil {
		return nil, fmt.Errorf("helm %s: %w\n%s", args[0], err, textutil.Indent(textutil.LastLines(stderr.String(), 20), "  "))
	}
	return stdout.Bytes(), nil
}

// ChartArgs tells helm where a chart is.
func ChartArgs(chart plan.Chart) []string {
	args := []string{chart.Chart}
	if chart.Repository != "" {
		args = append(args, "--repo="+chart.Repository)
	}
	if chart.Version != "" {
		args = append(args, "--version="+chart.Version)
	}
	return args
}

// ReleaseArgs is ChartArgs with the release's name and values.
func ReleaseArgs(chart plan.Chart) []string {
	args := append([]string{chart.Release}, ChartArgs(chart)...)
	for _, path := range chart.Values {
		// Helm splits this flag's value as a line of CSV.
		args = append(args, `--values="`+strings.ReplaceAll(path, `"`, `""`)+`"`)
	}
	return args
}

// checkChart finds what would make the install fail, without a cluster. Only the
// first entry is rendered, since a later chart may look for what precedes it.
func checkChart(ctx context.Context, p plan.Plan, e plan.Entry, chart plan.Chart, first bool) error {
	if _, err := exec.LookPath("helm"); err != nil {
		return fmt.Errorf("the chart %s needs helm on PATH: %w", chart.Chart, err)
	}
	for _, path := range chart.Values {
		if _, err := os.Stat(p.Path(path)); err != nil {
			return fmt.Errorf("the values of %s: %w", e.Name, err)
		}
	}
	args := append([]string{"show", "chart"}, ChartArgs(chart)...)
	if first && !p.From.IsZero() {
		args = append(append([]string{"template"}, ReleaseArgs(chart)...), "--kube-version="+p.From.String())
	}
	if _, err := RunHelm(ctx, p.WorkDir, os.DevNull, args...); err != nil {
		return fmt.Errorf("the chart %s: %w", chart.Chart, err)
	}
	return nil
}

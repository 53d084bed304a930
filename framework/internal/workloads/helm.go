package workloads

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

func runHelm(ctx context.Context, dir, kubeconfig string, args ...string) ([]byte, error) {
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

func (s *Session) helm(ctx context.Context, e entry, args ...string) ([]byte, error) {
	return runHelm(ctx, s.Plan.WorkDir, s.status.Kubeconfig, append(args, "--namespace="+s.namespaceOf(e, identity{}))...)
}

func locate(chart plan.Chart) []string {
	args := []string{chart.Chart}
	if chart.Repository != "" {
		args = append(args, "--repo="+chart.Repository)
	}
	if chart.Version != "" {
		args = append(args, "--version="+chart.Version)
	}
	return args
}

func withValues(chart plan.Chart) []string {
	args := append([]string{chart.Release}, locate(chart)...)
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
	args := append([]string{"show", "chart"}, locate(chart)...)
	if first && !p.From.IsZero() {
		args = append(append([]string{"template"}, withValues(chart)...), "--kube-version="+p.From.String())
	}
	if _, err := runHelm(ctx, p.WorkDir, os.DevNull, args...); err != nil {
		return fmt.Errorf("the chart %s: %w", chart.Chart, err)
	}
	return nil
}

// putChart installs or upgrades a real release, and tracks its objects.
func (s *Session) putChart(ctx context.Context, e entry, chart plan.Chart, upgrade bool) error {
	definitions, err := s.chartCRDs(ctx, e, chart)
	if err != nil {
		return err
	}
	var absent []string
	for _, crd := range definitions {
		probe := &object{identity: identityOf(crd.Unstructured), Version: crd.GroupVersionKind().Version}
		if _, err := s.server.get(ctx, probe); apierrors.IsNotFound(err) {
			absent = append(absent, crd.GetName())
		}
	}
	if err := s.release(ctx, e, chart, upgrade); err != nil {
		return err
	}
	objects, err := s.chartObjects(ctx, e, chart)
	if err != nil {
		return err
	}
	_, err = s.track(e, objects, func(o *object, _ *unstructured.Unstructured) error {
		live, err := s.server.get(ctx, o)
		switch {
		case err != nil:
			return nil // Its results will say so.
		case o.Withheld != "":
			o.Created = live.GetUID()
			return s.remove(ctx, o)
		case slices.Contains(absent, o.Name):
			o.Created = live.GetUID() // Helm never removes these.
		case !s.status.Managed && live.GetAnnotations()["meta.helm.sh/release-name"] != chart.Release:
			o.Watched, o.manifest = true, nil
		}
		return nil
	})
	return err
}

func (s *Session) release(ctx context.Context, e entry, chart plan.Chart, upgrade bool) error {
	args := append([]string{"upgrade", "--reset-values"}, withValues(chart)...)
	if !upgrade {
		if _, err := s.helm(ctx, e, "status", chart.Release); err == nil {
			return fmt.Errorf("%w: the release %s exists already", ErrUnusable, chart.Release)
		} else if !noSuchRelease(err) {
			return err
		}
		// Recorded first, since a failed install leaves a release behind too.
		s.Releases, args = append(s.Releases, e.Name), append([]string{"install"}, withValues(chart)...)
	}
	if err := s.checkpoint(); err != nil {
		return err
	}
	if s.status.RealNodes {
		args = append(args, "--wait", "--timeout="+s.ReadyTimeout.String())
	} else {
		args = append(args, "--no-hooks")
		s.Limit("Helm's hooks did not run")
	}
	_, err := s.helm(ctx, e, args...)
	if err != nil && !s.status.RealNodes && strings.Contains(err.Error(), "failed calling webhook") {
		return fmt.Errorf("%w: the chart calls its own webhook while it installs, which needs real pods; use --provider kind: %w", ErrUnusable, err)
	}
	return err
}

func noSuchRelease(err error) bool {
	return err != nil && strings.Contains(err.Error(), "release: not found")
}

func (s *Session) chartCRDs(ctx context.Context, e entry, chart plan.Chart) ([]manifest.Object, error) {
	out, err := s.helm(ctx, e, append([]string{"show", "crds"}, locate(chart)...)...)
	if err != nil {
		return nil, err
	}
	definitions, err := readRendered("the CRDs of "+chart.Chart, out)
	if err != nil { // Helm 3 runs files together that do not begin with "---".
		s.Limit(fmt.Sprintf("The crds folder of %s is installed but not checked", chart.Chart))
		return nil, nil
	}
	return definitions, nil
}

// chartObjects returns the release's objects, and the CRDs that Helm keeps out of it.
func (s *Session) chartObjects(ctx context.Context, e entry, chart plan.Chart) ([]manifest.Object, error) {
	definitions, err := s.chartCRDs(ctx, e, chart)
	if err != nil {
		return nil, err
	}
	out, err := s.helm(ctx, e, "get", "manifest", chart.Release)
	if err != nil {
		return nil, err
	}
	objects, err := readRendered("the release "+chart.Release, out)
	objects = append(definitions, objects...)
	manifest.Sort(objects)
	return objects, err
}

func readRendered(name string, rendered []byte) ([]manifest.Object, error) {
	objects, err := manifest.Read(name, bytes.NewReader(rendered))
	if errors.Is(err, manifest.ErrNoObjects) {
		return nil, nil
	}
	return objects, err
}

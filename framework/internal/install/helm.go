package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
)

func (in *Installation) helm(ctx context.Context, e input.Entry, args ...string) ([]byte, error) {
	return input.RunHelm(ctx, in.Plan.WorkDir, in.Status.Kubeconfig, append(args, "--namespace="+in.namespaceOf(e, history.Ref{}))...)
}

// putChart installs or upgrades a real release, and tracks its objects.
func (in *Installation) putChart(ctx context.Context, e input.Entry, chart plan.Chart, upgrade bool) error {
	definitions, err := in.chartCRDs(ctx, e, chart)
	if err != nil {
		return err
	}
	var absent []string
	for _, crd := range definitions {
		probe := &Object{Ref: history.RefOf(crd.Unstructured), Version: crd.GroupVersionKind().Version}
		if _, err := in.Server.Read(ctx, probe); apierrors.IsNotFound(err) {
			absent = append(absent, crd.GetName())
		}
	}
	if err := in.release(ctx, e, chart, upgrade); err != nil {
		return err
	}
	objects, err := in.chartObjects(ctx, e, chart)
	if err != nil {
		return err
	}
	_, err = in.track(e, objects, func(o *Object, _ *unstructured.Unstructured) error {
		live, err := in.Server.Read(ctx, o)
		switch {
		case err != nil:
			in.follow(o, nil)
			return nil // Its results will say so.
		case o.Withheld != "":
			o.Created = live.GetUID()
			return in.Remove(ctx, o)
		case slices.Contains(absent, o.Name):
			o.Created = live.GetUID() // Helm never removes these.
		case !in.Status.Managed && live.GetAnnotations()["meta.helm.sh/release-name"] != chart.Release:
			o.Watched, o.Manifest, live = true, nil, nil
		}
		in.follow(o, live)
		return nil
	})
	return err
}

func (in *Installation) release(ctx context.Context, e input.Entry, chart plan.Chart, upgrade bool) error {
	args := append([]string{"upgrade", "--reset-values"}, input.ReleaseArgs(chart)...)
	if !upgrade {
		if _, err := in.helm(ctx, e, "status", chart.Release); err == nil {
			return fmt.Errorf("%w: the release %s exists already", ErrUnusable, chart.Release)
		} else if !noSuchRelease(err) {
			return err
		}
		// Recorded first, since a failed install leaves a release behind too.
		in.Releases, args = append(in.Releases, e.Name), append([]string{"install"}, input.ReleaseArgs(chart)...)
	}
	if err := in.checkpoint(); err != nil {
		return err
	}
	if in.Status.RealNodes {
		args = append(args, "--wait", "--timeout="+in.ReadyTimeout.String())
	} else {
		args = append(args, "--no-hooks")
		in.Limit("Helm's hooks did not run")
	}
	_, err := in.helm(ctx, e, args...)
	if err != nil && !in.Status.RealNodes && strings.Contains(err.Error(), "failed calling webhook") {
		return fmt.Errorf("%w: the chart calls its own webhook while it installs, which needs real pods; use --provider kind: %w", ErrUnusable, err)
	}
	return err
}

func noSuchRelease(err error) bool {
	return err != nil && strings.Contains(err.Error(), "release: not found")
}

func (in *Installation) chartCRDs(ctx context.Context, e input.Entry, chart plan.Chart) ([]manifest.Object, error) {
	out, err := in.helm(ctx, e, append([]string{"show", "crds"}, input.ChartArgs(chart)...)...)
	if err != nil {
		return nil, err
	}
	definitions, err := readRendered("the CRDs of "+chart.Chart, out)
	if err != nil { // Helm 3 runs files together that do not begin with "---".
		in.Limit(fmt.Sprintf("The crds folder of %s is installed but not checked", chart.Chart))
		return nil, nil
	}
	return definitions, nil
}

// chartObjects returns the release's objects, and the CRDs that Helm keeps out of it.
func (in *Installation) chartObjects(ctx context.Context, e input.Entry, chart plan.Chart) ([]manifest.Object, error) {
	definitions, err := in.chartCRDs(ctx, e, chart)
	if err != nil {
		return nil, err
	}
	out, err := in.helm(ctx, e, "get", "manifest", chart.Release)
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

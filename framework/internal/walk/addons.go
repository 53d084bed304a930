package walk

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/fixtures"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/addon"
)

// addonSpecs returns the add-ons to start: those that the user names, and the
// built-in ones that specs need. Under verify, only the former.
func addonSpecs(ctx context.Context, p plan.Plan, needed []string) ([]control.AddonSpec, error) {
	definitions := fixtures.Addons()
	sources := map[string]string{}
	var names, defects []string
	// Backwards, because an add-on requires only those defined before it.
	for _, d := range slices.Backward(definitions) {
		names, defects = append(names, d.Name), append(defects, d.Defects...)
		if _, named := p.Addons[d.Name]; p.Provider != plan.Existing && (named || slices.Contains(needed, d.Name)) {
			sources[d.Name], needed = string(addon.Builtin), append(needed, d.Requires...)
		}
	}
	maps.Copy(sources, p.Addons)
	var found []control.AddonSpec
	var switchedOn []string
	for _, d := range definitions {
		source, wanted := sources[d.Name]
		if delete(sources, d.Name); !wanted {
			continue
		}
		spec, err := parseAddon(ctx, p, d.Name, source)
		if err != nil {
			return nil, fmt.Errorf("the add-on %s: %w", d.Name, err)
		}
		if spec.Source == addon.Builtin {
			spec.Defects = slices.DeleteFunc(slices.Clone(d.Defects), func(name string) bool { return !slices.Contains(p.Defects, name) })
		}
		found, switchedOn = append(found, spec), append(switchedOn, spec.Defects...)
	}
	for name := range sources {
		return nil, fmt.Errorf("unknown add-on %q: the add-ons are %s. A program of your own is --addon %[1]s=exec:COMMAND, or an install entry",
			name, strings.Join(names, ", "))
	}
	for _, defect := range p.Defects {
		if !slices.Contains(defects, defect) {
			return nil, fmt.Errorf("unknown defect %q: the defects are %s", defect, strings.Join(defects, ", "))
		} else if !slices.Contains(switchedOn, defect) {
			return nil, fmt.Errorf("the defect %s belongs to a built-in add-on that this run does not start", defect)
		}
	}
	return found, nil
}

func parseAddon(ctx context.Context, p plan.Plan, name, text string) (control.AddonSpec, error) {
	kind, argument, _ := strings.Cut(text, ":")
	spec := control.AddonSpec{Name: name, Source: addon.Source(kind), Argument: argument, Dir: p.WorkDir}
	switch takesArgument := spec.Source == addon.Exec || spec.Source == addon.Manifest; {
	case p.Provider == plan.Existing && spec.Source != addon.Existing:
		return spec, fmt.Errorf("verify installs no add-on: use %s=existing", name)
	case takesArgument != (strings.TrimSpace(argument) != ""), !takesArgument && spec.Source != addon.Builtin && spec.Source != addon.Existing:
		return spec, fmt.Errorf("unknown source %q: use builtin, exec:COMMAND, manifest:PATH_OR_URL or existing", text)
	case spec.Source != addon.Manifest:
		return spec, nil
	}
	objects, err := readManifest(ctx, p, argument)
	manifest.Sort(objects)
	for _, object := range objects {
		spec.Objects = append(spec.Objects, object.Unstructured)
	}
	return spec, err
}

func readManifest(ctx context.Context, p plan.Plan, where string) ([]manifest.Object, error) {
	if !strings.HasPrefix(where, "https://") && !strings.HasPrefix(where, "http://") {
		return manifest.ReadPath(p.Path(where))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, where, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: 2 * time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", where, response.Status)
	}
	return manifest.Read(where, response.Body)
}

// startAddons starts the add-ons that skewwalk installs or, with existing, finds
// those that the user has installed.
func (w *walker) startAddons(ctx context.Context, existing bool) error {
	var oldest skew.State
	for _, stage := range w.Stages {
		oldest = append(oldest, stage.State.Of(skew.APIServer)...)
	}
	started := map[string]chan struct{}{}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, d := range fixtures.Addons() {
		n := slices.IndexFunc(w.addons, func(a control.AddonSpec) bool { return a.Name == d.Name && (a.Source == addon.Existing) == existing })
		if n < 0 {
			continue
		}
		spec, done, earlier := w.addons[n], make(chan struct{}), maps.Clone(started)
		spec.OldestKubernetes, started[d.Name] = oldest.Oldest(), done
		w.Progress.Sayf("starting the add-on %s (%s)", spec.Name, spec.Source)
		group.Go(func() error {
			defer close(done)
			for _, required := range d.Requires {
				if wait, starting := earlier[required]; starting {
					<-wait
				}
			}
			_, err := control.StartAddon.Do(groupCtx, w.supervisor.Client, spec)
			return err
		})
	}
	if err := group.Wait(); err != nil || existing || len(started) == 0 {
		return err
	}
	// The garbage collector looks for new kinds at its start, and then only every 30 s.
	_, err := control.RestartComponent.Do(ctx, w.supervisor.Client, skew.Instance{Component: skew.ControllerManager})
	return err
}

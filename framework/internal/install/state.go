package install

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/recorder"
	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

const (
	stateFile   = "workloads.json"
	stateFormat = 1
)

// stored is what verify keeps between its phases. It holds no manifest, and so
// no Secret's value.
type stored struct {
	Format  int       `json:"format"`
	Objects []*Object `json:"objects"`
	// Releases names the entries whose charts are installed.
	Releases []string `json:"releases,omitempty"`
	// Upgraded names the entries that are at their second release.
	Upgraded []string `json:"upgraded,omitempty"`
	// RenderedFor is, for a chart without a Helm release, the server that it was rendered for.
	RenderedFor map[string]chart.Capabilities `json:"renderedFor,omitempty"`
	// Nodes is each node as it was last seen.
	Nodes map[string]recorder.NodeSnapshot `json:"nodes,omitempty"`
}

// Save stores what the next phase of verify needs.
func (in *Installation) Save(stateDir string) error {
	for _, o := range in.Objects {
		o.Last = cmp.Or(in.Recorder.Snapshot(o.Ref, in.Secrets), o.Last)
	}
	in.Nodes = in.Recorder.Nodes()
	return in.write(stateDir)
}

func (in *Installation) write(stateDir string, planned ...*Object) error {
	state := in.stored
	state.Objects = slices.Concat(state.Objects, planned)
	for n, o := range state.Objects {
		state.Objects[n] = new(*o)
		if state.Objects[n].Refused = in.Secrets.Scrub(o.Refused); o.Cause != nil {
			state.Objects[n].Cause = new(o.Cause.Saying(in.Secrets.Scrub(o.Cause.Message)))
		}
	}
	return textfile.SaveState(filepath.Join(stateDir, stateFile), state)
}

// checkpoint records what has been created on someone else's cluster so far and what is
// about to be, so that it can be removed even if this process is killed.
func (in *Installation) checkpoint(planned ...*Object) error {
	if in.Status.Managed {
		return nil
	}
	return in.write(in.Status.StateDir, planned...)
}

// Restore reads what Save stored.
func (in *Installation) Restore(stateDir string) error {
	err := textfile.LoadState(filepath.Join(stateDir, stateFile), &in.stored)
	if err == nil && in.Format != stateFormat {
		err = fmt.Errorf("it has format %d, and this skewwalk reads %d", in.Format, stateFormat)
	}
	if err != nil {
		return fmt.Errorf("reading the earlier phase's %s: %w", stateFile, err)
	}
	in.Recorder.RestoreNodes(in.Nodes)
	return nil
}

// Resume gives the restored objects their manifests back, and has the recorder go on from their last versions.
func (in *Installation) Resume(ctx context.Context) error {
	defer in.assignTitles()
	byRef := in.byRef()
	for _, e := range in.Entries {
		r := e.First
		if slices.Contains(in.Upgraded, e.Name) {
			r = e.Second
		}
		objects, err := in.installedObjects(ctx, e, r)
		if err != nil {
			return err
		}
		if len(objects) > 0 {
			in.current[e.Name] = r
		}
		for _, read := range objects {
			id := history.RefOf(read.Unstructured)
			inNamespace, inNone := id, id // Its kind may be gone, so the server cannot say which it is.
			inNamespace.Namespace, inNone.Namespace = in.namespaceOf(e, id), ""
			if o := cmp.Or(byRef[inNamespace], byRef[inNone]); o != nil && o.Entry == e.Name && !o.Watched {
				o.adopt(read, r)
			}
		}
	}
	for _, o := range in.Objects {
		if o.Manifest == nil && o.Entry != "" && !o.Watched {
			return fmt.Errorf("%s was installed in the first phase, and is no longer among the inputs", o.Ref)
		}
		if !o.Installed() {
			continue
		}
		in.follow(o, nil)
		if o.Last != nil {
			in.Recorder.Restore(o.Ref, *o.Last)
		}
	}
	return nil
}

package workloads

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

const (
	// parallelism is how many objects are checked at once.
	parallelism = 8
	stateFile   = "workloads.json"
	stateFormat = 1
)

// Config is what a Session works with.
type Config struct {
	Plan       plan.Plan
	Supervisor *control.Client
	// TempDir is private and lasts as long as the supervisor.
	TempDir      string
	ReadyTimeout time.Duration
	// Kubectl returns the folder of a kubectl for a version, or "".
	Kubectl func(skew.Version) string
	// LogDir returns the folder for a stage's logs.
	LogDir func(stageID string) string
	Say    func(string)
	// Warn reports a warning at the current stage; Limit, what could not be checked.
	Warn, Limit func(string)
}

// Session is the user's things on one cluster, through all stages.
type Session struct {
	Config
	inputs *Inputs
	stored
	secrets  secrets
	warnings warningLog

	// These belong to the current stage. Requests go to server.
	status                 control.Status
	server, oldest, newest *server
}

// stored is what verify keeps between its phases. It holds no manifest, and so
// no Secret's value.
type stored struct {
	Format  int       `json:"format"`
	Objects []*object `json:"objects"`
	// Releases names the entries whose charts are installed.
	Releases []string `json:"releases,omitempty"`
	// Nodes is each node as it was last seen.
	Nodes map[string]nodeSighting `json:"nodes,omitempty"`
}

// NewSession returns a session that has installed nothing yet.
func (inputs *Inputs) NewSession(config Config) *Session {
	s := &Session{Config: config, inputs: inputs, stored: stored{Format: stateFormat}}
	for _, e := range inputs.entries {
		for _, object := range append(e.first.objects, e.next.objects...) {
			s.secrets.learn(object.Unstructured)
		}
	}
	return s
}

// enter connects afresh, since discovery changes with every step. Requests go to
// the API server that has just changed, or else to the newest.
func (s *Session) enter(status control.Status) error {
	s.status, s.server, s.oldest, s.newest = status, nil, nil, nil
	versions := status.State().Of(skew.APIServer)
	for _, address := range status.APIServers {
		server, err := connect(address.Kubeconfig, versions.On(address.Node).Oldest(), &s.warnings)
		if err != nil {
			return err
		}
		if s.oldest == nil || server.version.Compare(s.oldest.version) < 0 {
			s.oldest = server
		}
		if s.newest == nil || server.version.Compare(s.newest.version) > 0 {
			s.newest = server
		}
		if status.Step.Kind == skew.StepAPIServer && status.Step.Node == address.Node {
			s.server = server
		}
	}
	s.server = cmp.Or(s.server, s.newest)
	return nil
}

// each runs action for every object, several at a time.
func each(ctx context.Context, objects []*object, action func(n int, o *object)) {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for n, o := range objects {
		if ctx.Err() == nil {
			group.Go(func() error { action(n, o); return nil })
		}
	}
	_ = group.Wait() // The actions return no error.
}

// Save stores what the next phase of verify needs.
func (s *Session) Save(stateDir string) error {
	return textfile.SaveState(filepath.Join(stateDir, stateFile), s.stored)
}

// checkpoint records what has been created on someone else's cluster so far, so
// that it can be removed even if this process is killed.
func (s *Session) checkpoint() error {
	if s.status.Managed {
		return nil
	}
	return s.Save(s.status.StateDir)
}

// Restore reads what Save stored.
func (s *Session) Restore(stateDir string) error {
	data, err := os.ReadFile(filepath.Join(stateDir, stateFile))
	if err == nil {
		err = json.Unmarshal(data, &s.stored)
	}
	if err == nil && s.Format != stateFormat {
		err = fmt.Errorf("it has format %d, and this skewwalk reads %d", s.Format, stateFormat)
	}
	if err != nil {
		return fmt.Errorf("reading the earlier phase's %s: %w", stateFile, err)
	}
	return nil
}

// Resume gives the restored objects their manifests back.
func (s *Session) Resume(ctx context.Context, status control.Status) error {
	if err := s.enter(status); err != nil {
		return err
	}
	entitle(s.Objects)
	for _, e := range s.inputs.entries {
		objects := e.first.objects
		if e.Helm != nil {
			var err error
			if objects, err = s.chartObjects(ctx, e, *e.Helm); err != nil {
				return err
			}
		}
		for _, read := range objects {
			for _, o := range s.Objects {
				id := identityOf(read.Unstructured)
				if id.Namespace = s.namespaceOf(e, id); o.Namespace == "" {
					id.Namespace = ""
				}
				if o.Entry == e.Name && o.identity == id && !o.Watched {
					o.adopt(read.Unstructured, e.Helm != nil)
				}
			}
		}
	}
	for _, o := range s.Objects {
		if o.manifest == nil && o.Entry != "" && !o.Watched {
			return fmt.Errorf("%s was installed in the first phase, and is no longer among the inputs", o.identity)
		}
	}
	return nil
}

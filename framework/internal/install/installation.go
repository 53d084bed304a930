// Package install puts the user's entries on a cluster, runs their commands, and
// gives the checks their view of each stage.
package install

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/recorder"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
	"github.com/skewwalk/skewwalk/framework/internal/server"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/pki"
)

// Config is what an Installation works with.
type Config struct {
	Plan       plan.Plan
	Entries    []input.Entry
	Supervisor *control.Client
	Recorder   *recorder.Recorder
	Secrets    *secrets.Set
	// TempDir is private and lasts as long as the supervisor.
	TempDir      string
	ReadyTimeout time.Duration
	// Kubectl returns the folder of a kubectl for a version, or "".
	Kubectl func(skew.Version) string
	// LogDir returns the folder for a stage's logs.
	LogDir func(stageID string) string
	Say    func(string)
	// LearnSecrets adds those on the cluster to Secrets.
	LearnSecrets func(context.Context)
	// Warn reports a warning at the current stage; Limit, what could not be checked.
	Warn, Limit func(string)
	// Ended is closed when the run is interrupted or its cluster dies.
	Ended <-chan struct{}
}

// Installation is the user's things on one cluster, through all stages.
type Installation struct {
	Config
	stored
	untitled []*Object
	// notInstalled holds why an entry of a GitOps folder could not be installed.
	notInstalled map[string]error
	// served holds the Services whose webhooks have been pointed at an exec entry.
	served []string
	// current is each entry's release on the cluster.
	current map[string]input.Release
	names   manifest.Names
	// namespaces is those that need not be created any more.
	namespaces map[string]bool
	putting    sync.Mutex
	// credentials holds the certificate of each user that commands and upgrades act as.
	credentials map[string]pki.Pair

	// These belong to the current stage. Requests go to Server.
	Status                 control.Status
	Server, oldest, newest *server.Server
}

// New returns an Installation that has installed nothing yet.
func New(config Config) *Installation {
	return &Installation{
		Config: config, stored: stored{Format: stateFormat, RenderedFor: map[string]chart.Capabilities{}}, credentials: map[string]pki.Pair{},
		notInstalled: map[string]error{}, current: map[string]input.Release{}, names: manifest.Names{}, namespaces: map[string]bool{},
	}
}

// Enter connects afresh, since discovery changes with every step. Requests go to
// the API server that has just changed, or else to the newest.
func (in *Installation) Enter(status control.Status) error {
	if err := in.connect(status); err != nil {
		return err
	}
	return in.Recorder.Enter(recorder.Server{Clients: in.Server.Clients, Locate: in.Server.Locate})
}

func (in *Installation) connect(status control.Status) error {
	in.Status, in.Server, in.oldest, in.newest = status, nil, nil, nil
	versions := status.Acting().Of(skew.APIServer)
	for _, address := range status.APIServers {
		s, err := server.Connect(address.Kubeconfig, versions.On(address.Node).Oldest(), status.Step, in.Recorder.Log, in.Ended)
		if err != nil {
			return err
		}
		if in.oldest == nil || s.Release().Compare(in.oldest.Release()) < 0 {
			in.oldest = s
		}
		if in.newest == nil || s.Release().Compare(in.newest.Release()) > 0 {
			in.newest = s
		}
		movesServer := status.Step.Kind == skew.StepAPIServer || status.Step.Kind == skew.StepEmulatedVersion
		if movesServer && status.Step.Node == address.Node {
			in.Server = s
		}
	}
	in.Server = cmp.Or(in.Server, in.newest)
	return nil
}

// follow has the recorder follow an object, from the server's answer if there is one.
func (in *Installation) follow(o *Object, live *unstructured.Unstructured) {
	followed := history.Followed{Object: o.Ref, Installed: live != nil, ReadOnly: o.Watched, Custom: o.Custom(), Operand: o.operand}
	followed.Expires = o.Is("batch", "Job") && o.Manifest != nil && kube.Has(o.Manifest.Object, "spec", "ttlSecondsAfterFinished")
	in.Recorder.Follow(followed, o.GVK(), o.Manifest)
	in.untitled = append(in.untitled, o)
	if live != nil {
		in.Recorder.Observe(o.Ref, live, history.Writer{})
	}
}

// assignTitles titles the objects that have just been followed, now that all objects with like names are known.
func (in *Installation) assignTitles() {
	observe.AssignTitles(plain(in.Objects))
	for _, o := range in.untitled {
		in.Recorder.Log.Record(history.Event{Titled: &history.Titled{Object: o.Ref, Title: o.Title}})
	}
	in.untitled = nil
}

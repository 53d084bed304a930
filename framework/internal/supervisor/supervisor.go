package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/pki"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

type supervisor struct {
	config  Config
	cluster clusters.Cluster
	client  *kube.Clients
	addons  *addons
	// life ends when the supervisor shuts down.
	life context.Context

	// dead ends, with the cause, when anything has died.
	dead context.Context
	die  context.CancelCauseFunc

	mu     sync.Mutex
	status control.Status
	// serverBack is when an API server last came back from being stopped on purpose.
	serverBack time.Time
	// exitsSeen holds the components' exits that are in the log, or came before it began.
	exitsSeen map[clusters.Exit]bool

	// blockers holds the causes that have blocked a drain for its whole time.
	blockers map[string]bool

	log   history.Log
	audit auditReader
	// webhooks starts the host at its first call.
	webhooks func() (webhookHost, error)
	// serverReady asks the API server that clients are given.
	serverReady func(context.Context) error
}

func newSupervisor(life context.Context, config Config, cluster clusters.Cluster, definitions []addon.Definition) *supervisor {
	s := &supervisor{config: config, cluster: cluster, life: life, status: control.Status{
		RunID: config.Label, Kubeconfig: cluster.Kubeconfig(), APIServers: cluster.APIServers(),
		StateDir: config.StateDir, NotUpgraded: cluster.NotUpgraded(), AgentImages: config.AgentImages,
		RealNodes: !config.Cluster.Topology.SimulatedNodes, Managed: config.Existing == "",
	}}
	s.addons, s.exitsSeen = &addons{supervisor: s, definitions: definitions}, map[clusters.Exit]bool{}
	s.blockers = map[string]bool{}
	s.webhooks = sync.OnceValues(s.startWebhookHost)
	s.dead, s.die = context.WithCancelCause(context.Background())
	go func() {
		select {
		case death := <-cluster.Died():
			s.die(death)
		case <-life.Done():
		}
	}()
	return s
}

func (s *supervisor) connect(ctx context.Context) (err error) {
	if s.client, err = kube.Connect(s.cluster.Kubeconfig()); err != nil || !s.status.Managed {
		return err
	}
	if s.serverReady, err = kube.Readiness(s.client.Plain); err != nil {
		return err
	}
	defer s.newExits() // A component that came up before its API server may have exited.
	s.client.LoneServer = len(s.cluster.APIServers()) == 1
	if err := s.client.CreateNamespace(ctx, s.namespace(control.SystemNamespace)); err != nil {
		return fmt.Errorf("creating the namespace %s: %w", control.SystemNamespace, err)
	}
	for _, server := range s.config.Cluster.Start.Of(skew.APIServer) {
		if err := s.setRole(ctx, server.Node, server.Version); err != nil {
			return err
		}
	}
	return s.awaitAtWork(ctx, skew.ControllerManager, skew.Scheduler)
}

func (s *supervisor) routes(keep, shutdown func()) http.Handler {
	mux := http.NewServeMux()
	control.GetStatus.Handle(mux, func(context.Context, control.None) (control.Status, error) { return s.snapshot(), nil })
	control.EnterStage.Handle(mux, s.enterStage)
	control.TakeStep.Handle(mux, noAnswer(s.takeStep))
	control.RestartComponent.Handle(mux, noAnswer(s.restartComponent))
	control.DrainNode.Handle(mux, noAnswer(func(ctx context.Context, node string) error {
		return s.whileDrained(ctx, node, func() error { return nil })
	}))
	control.StartAddon.Handle(mux, s.addons.start)
	control.PrepareAddon.Handle(mux, s.addons.prepare)
	control.GetAddon.Handle(mux, s.addons.get)
	control.RestartAddon.Handle(mux, s.addons.restart)
	control.StartAgain.Handle(mux, s.addons.startAgain)
	control.GetWebhookHost.Handle(mux, func(context.Context, control.None) (control.WebhookHost, error) {
		host, err := s.webhooks()
		return host.WebhookHost, err
	})
	control.GetAddonLog.Handle(mux, s.addons.logEndOf)
	control.LoadImage.Handle(mux, noAnswer(s.cluster.LoadImage))
	control.IssueCredentials.Handle(mux, func(ctx context.Context, user string) (pki.Pair, error) {
		cert, key, err := s.cluster.Credentials(ctx, user)
		return pki.Pair{Cert: cert, Key: key}, err
	})
	control.GetMetrics.Handle(mux, func(ctx context.Context, i skew.Instance) (string, error) {
		return s.cluster.Metrics(ctx, i.Component, i.Node)
	})
	control.TakeHistory.Handle(mux, s.takeHistory)
	control.CopyAuditLog.Handle(mux, noAnswer(func(ctx context.Context, path string) error { return s.audit.copyNew(ctx, s.cluster, path) }))
	control.CollectLogs.Handle(mux, noAnswer(func(ctx context.Context, _ control.None) error {
		return errors.Join(s.cluster.CollectLogs(ctx), s.addons.collectLogs(ctx))
	}))
	control.AwaitDeath.Handle(mux, func(ctx context.Context, _ control.None) (control.Death, error) {
		select {
		case <-s.dead.Done():
			return s.death(), nil
		case <-ctx.Done():
			return control.Death{}, errors.New("the supervisor was told to shut down")
		}
	})
	control.Keep.Handle(mux, noAnswer(func(context.Context, control.None) error { keep(); return nil }))
	control.Shutdown.Handle(mux, noAnswer(func(context.Context, control.None) error { shutdown(); return nil }))
	return mux
}

func noAnswer[Request any](handler func(context.Context, Request) error) func(context.Context, Request) (control.None, error) {
	return func(ctx context.Context, request Request) (control.None, error) {
		return control.None{}, handler(ctx, request)
	}
}

func (s *supervisor) snapshot() control.Status {
	known := s.addons.known()
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	status.Addons, status.Evicted, status.ForcedDown = known, slices.Clone(status.Evicted), slices.Clone(status.ForcedDown)
	if s.dead.Err() != nil {
		status.Died = new(s.death())
	}
	return status
}

func (s *supervisor) death() control.Death {
	known, _ := errors.AsType[refusal.Error](context.Cause(s.dead))
	return control.Death{Text: context.Cause(s.dead).Error(), Cause: known.Cause}
}

func (s *supervisor) update(change func(*control.Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.status)
}

func (s *supervisor) enterStage(ctx context.Context, position control.Position) (control.Status, error) {
	if s.dead.Err() != nil {
		return control.Status{}, context.Cause(s.dead)
	}
	versions, err := s.cluster.Versions(ctx)
	if err != nil {
		return control.Status{}, fmt.Errorf("reading the running versions: %w", err)
	}
	s.update(func(status *control.Status) {
		status.Position, status.Versions, status.NotUpgraded = position, versions, s.cluster.NotUpgraded()
	})
	return s.snapshot(), nil
}

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/outage"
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

	absence outage.Absence
}

func newSupervisor(life context.Context, config Config, cluster clusters.Cluster) *supervisor {
	s := &supervisor{config: config, cluster: cluster, life: life, status: control.Status{
		RunID: config.Label, Kubeconfig: cluster.Kubeconfig(), APIServers: cluster.APIServers(),
		StateDir: config.StateDir, NotUpgraded: cluster.NotUpgraded(), AgentImages: config.AgentImages,
		RealNodes: !config.Cluster.Topology.SimulatedNodes, Managed: config.Existing == "",
	}}
	s.addons = &addons{supervisor: s}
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
	s.client.LoneServer = len(s.cluster.APIServers()) == 1
	if err := s.client.CreateNamespace(ctx, s.namespace(control.SystemNamespace)); err != nil {
		return fmt.Errorf("creating the namespace %s: %w", control.SystemNamespace, err)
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
	control.GetAddon.Handle(mux, s.addons.get)
	control.RestartAddon.Handle(mux, s.addons.restart)
	control.GetAddonLog.Handle(mux, s.addons.log)
	control.LoadImage.Handle(mux, noAnswer(s.cluster.LoadImage))
	control.CopyAuditLog.Handle(mux, noAnswer(s.copyAuditLog))
	control.CollectLogs.Handle(mux, noAnswer(func(ctx context.Context, _ control.None) error {
		return errors.Join(s.cluster.CollectLogs(ctx), s.addons.collectLogs(ctx))
	}))
	control.AwaitDeath.Handle(mux, func(ctx context.Context, _ control.None) (string, error) {
		select {
		case <-s.dead.Done():
			return context.Cause(s.dead).Error(), nil
		case <-ctx.Done():
			return "", errors.New("the supervisor was told to shut down")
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
	status.Addons, status.Evicted, status.Restarts = known, slices.Clone(status.Evicted), slices.Clone(status.Restarts)
	if s.dead.Err() != nil {
		status.Died = context.Cause(s.dead).Error()
	}
	return status
}

func (s *supervisor) update(change func(*control.Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.status)
}

func (s *supervisor) noteRestart(restart control.Restart) {
	restart.At = time.Now()
	s.update(func(status *control.Status) { status.Restarts = append(status.Restarts, restart) })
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

func (s *supervisor) copyAuditLog(ctx context.Context, path string) error {
	log, err := s.cluster.AuditLog(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, log)
	return errors.Join(err, file.Close())
}

package supervisor

import (
	"context"
	"time"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

// stopping declares that instances are away from now until end is called.
func (s *supervisor) stopping(by string, instances ...skew.Instance) (end func()) {
	var ends []func()
	for _, i := range instances {
		effect := history.Effect{Kind: history.Stops, By: by, Program: string(i.Component), Node: i.Node}
		if i.Component == skew.APIServer {
			// Several servers are always stopped one at a time.
			effect.Others = len(s.cluster.APIServers()) > 1
			ends = append(ends, s.awaitingServer())
		}
		ends = append(ends, s.log.Begin(effect))
	}
	return all(ends)
}

func (s *supervisor) awaitingServer() (end func()) {
	set := func(back time.Time) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.serverBack = back
	}
	set(time.Now().Add(s.config.StepTimeout))
	return func() { set(time.Now()) }
}

// serverAwaySince reports whether an API server has been stopped on purpose at any moment since a time.
func (s *supervisor) serverAwaySince(since time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.serverBack.After(since)
}

// stoppingOn declares that the add-ons whose pods are on a node are away from now until end is called.
func (a *addons) stoppingOn(ctx context.Context, by, node string) (end func()) {
	var ends []func()
	for _, h := range a.all() {
		if h.program == nil {
			continue
		}
		if now, err := h.program.current(ctx); err == nil && now.node == node {
			ends = append(ends, a.log.Begin(history.Effect{Kind: history.Stops, By: by, Program: h.spec.Name, Node: node}))
		}
	}
	return all(ends)
}

func all(actions []func()) func() {
	return func() {
		for _, action := range actions {
			action()
		}
	}
}

func (s *supervisor) takeHistory(context.Context, control.None) (history.History, error) {
	for _, e := range s.newExits() {
		s.log.Record(history.Event{At: e.At, Exit: &history.Exit{
			Program: string(e.Component), Component: true, Node: e.Node, Status: e.Status, LastLines: e.LastLines,
		}})
	}
	return s.log.Take(), nil
}

func (s *supervisor) newExits() []clusters.Exit {
	exits := s.cluster.Exits()
	s.mu.Lock()
	defer s.mu.Unlock()
	var unseen []clusters.Exit
	for _, e := range exits {
		if !s.exitsSeen[e] {
			s.exitsSeen[e], unseen = true, append(unseen, e)
		}
	}
	return unseen
}

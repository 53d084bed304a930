package supervisor

import (
	"context"
	"fmt"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

func (a *addons) startAgain(ctx context.Context, trial control.Trial) (failure string, _ error) {
	h, err := a.find(trial.Name)
	if err != nil {
		return "", err
	}
	p, isProcess := h.program.(*addonProcess)
	if !isProcess {
		return "", fmt.Errorf("the add-on %s does not run as a process", trial.Name)
	}
	defer a.log.Begin(history.Effect{Kind: history.Stops, By: history.ByRequest, Program: trial.Name})()
	if failure, err = p.try(ctx, trial.Uptime); failure != "" || err != nil {
		return failure, err
	}
	if _, err := h.await(ctx, ""); err != nil { // One that serves must also listen again.
		failure = err.Error()
	}
	return failure, context.Cause(ctx)
}

// try holds the lock throughout, so that an exit is its own answer and is neither recorded nor followed by a restart.
func (p *addonProcess) try(ctx context.Context, uptime time.Duration) (failure string, _ error) {
	p.processMu.Lock()
	defer p.processMu.Unlock()
	if p.process != nil {
		p.process.Stop(stopGrace)
	}
	if err := p.launch(); err != nil {
		return "", err
	}
	select {
	case <-p.process.Done():
		failure, p.process = p.process.ExitError("it").Error(), nil
	case <-time.After(uptime):
	case <-ctx.Done():
	}
	return failure, context.Cause(ctx)
}

// isDown reports whether a program is a process that could not start again.
func isDown(running program) bool {
	p, isProcess := running.(*addonProcess)
	if !isProcess {
		return false
	}
	p.processMu.Lock()
	defer p.processMu.Unlock()
	return p.process == nil
}

package recorder

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// FollowProgram records the exits of the containers of an add-on that runs in pods.
func (r *Recorder) FollowProgram(program string, selectors []string) error {
	var parsed []labels.Selector
	for _, text := range selectors {
		selector, err := labels.Parse(text)
		if err != nil {
			return fmt.Errorf("the pods of the add-on %s: %w", program, err)
		}
		parsed = append(parsed, selector)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.programs[program] = parsed
	return nil
}

// programOf needs the recorder's lock.
func (r *Recorder) programOf(live *corev1.Pod) string {
	for program, selectors := range r.programs {
		if slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(live.Labels)) }) {
			return program
		}
	}
	return ""
}

// programExits leaves out restarts from before the first list, when the add-ons were starting.
func (r *Recorder) programExits(ctx context.Context, pods []pod) (exits []history.Event) {
	first := r.programRestarts == nil
	if first && len(r.programs) > 0 {
		r.programRestarts = map[types.UID]map[string]int32{}
	}
	for _, p := range pods {
		if p.program == "" {
			continue
		}
		for container, count := range p.Restarts {
			if !first && count > r.programRestarts[p.UID][container] {
				exits = append(exits, r.exitOf(ctx, p, container))
			}
		}
		r.programRestarts[p.UID] = p.Restarts
	}
	return exits
}

func (r *Recorder) exitOf(ctx context.Context, p pod, container string) history.Event {
	options := &corev1.PodLogOptions{Container: container, Previous: true, TailLines: new(int64(1000))}
	log, err := r.server.Typed.CoreV1().Pods(p.namespace).GetLogs(p.Name, options).DoRaw(ctx)
	if err != nil {
		log = fmt.Appendf(nil, "(no log: %v)", err)
	}
	exit := &history.Exit{
		Program: p.program, Node: p.Node,
		LastLines: fmt.Sprintf("The end of the log of pod %s:\n%s", p.Name, textutil.Indent(textutil.LogEnd(string(log)), "  ")),
	}
	ended, known := p.exits[container]
	if !known {
		return history.Event{Exit: exit}
	}
	exit.Since, exit.Status = ended.StartedAt.Time, fmt.Sprintf("exit status %d", ended.ExitCode)
	// The kubelet rounds down to a second.
	return history.Event{At: ended.FinishedAt.Add(time.Second), Exit: exit}
}

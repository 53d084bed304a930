// Package history holds what was seen to happen during a run, and the effects
// that whoever acted declared. It decides nothing.
package history

import (
	"slices"
	"sync"
	"time"
)

// History is everything recorded so far, each list in the order of its recording.
type History struct {
	Events  []Event  `json:"events,omitempty"`
	Effects []Effect `json:"effects,omitempty"`
}

// Log collects a history. It is safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	history History
	stage   string
	// taken counts what Take has returned.
	takenEvents, takenEffects int
}

// Enter makes all that follows belong to a stage.
func (l *Log) Enter(stage string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stage = stage
}

// Record appends events. One without a time happened now.
func (l *Log) Record(events ...Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range events {
		if event.At.IsZero() {
			event.At = time.Now()
		}
		event.Stage = l.stage
		l.history.Events = append(l.history.Events, event)
	}
}

// Declare appends effects.
func (l *Log) Declare(effects ...Effect) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, effect := range effects {
		effect.Stage = l.stage
		l.history.Effects = append(l.history.Effects, effect)
	}
}

// Begin starts an effect's interval, and declares it when end is called.
func (l *Log) Begin(effect Effect) (end func()) {
	effect.From = time.Now()
	return func() {
		effect.To = time.Now()
		l.Declare(effect)
	}
}

// All returns the history so far, which the caller must not change.
func (l *Log) All() History {
	l.mu.Lock()
	defer l.mu.Unlock()
	return History{slices.Clip(l.history.Events), slices.Clip(l.history.Effects)}
}

// Take returns what has been added since its last call.
func (l *Log) Take() History {
	l.mu.Lock()
	defer l.mu.Unlock()
	added := History{slices.Clip(l.history.Events[l.takenEvents:]), slices.Clip(l.history.Effects[l.takenEffects:])}
	l.takenEvents, l.takenEffects = len(l.history.Events), len(l.history.Effects)
	return added
}

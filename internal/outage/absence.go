package outage

import (
	"sync"
	"time"
)

// Absence remembers when an API server was last taken away on purpose.
type Absence struct {
	mu    sync.Mutex
	away  int
	ended time.Time
}

// Begin marks a server as away until the returned function is called.
func (a *Absence) Begin() (end func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.away++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.away, a.ended = a.away-1, time.Now()
	}
}

// Explains reports whether the absence can explain the exit, just now, of a
// program that started at the given time, and may give up as late as grace after it.
func (a *Absence) Explains(started time.Time, grace time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.away > 0 || started.Before(a.ended) && time.Since(a.ended) < grace
}

package outage

import (
	"sync"
	"time"
)

// absenceGrace covers a program that gives up some time after losing its server.
const absenceGrace = 20 * time.Second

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
// program that started at the given time.
func (a *Absence) Explains(started time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.away > 0 || started.Before(a.ended) && time.Since(a.ended) < absenceGrace
}

package await

import (
	"sync"
	"time"
)

// Every calls tick at each interval, until stop has returned.
func Every(interval time.Duration, tick func()) (stop func()) {
	done := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				tick()
			case <-done:
				return
			}
		}
	})
	return func() { close(done); ticking.Wait() }
}

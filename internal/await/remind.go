package await

import (
	"fmt"
	"sync"
	"time"
)

const reminderInterval = 20 * time.Second

// Remind says at intervals that slow work goes on, until stop has returned.
func Remind(say func(string), doing string) (stop func()) {
	done, began := make(chan struct{}), time.Now()
	var reminding sync.WaitGroup
	reminding.Go(func() {
		for ticks := time.Tick(reminderInterval); ; {
			select {
			case <-ticks:
				say(fmt.Sprintf("still %s after %s", doing, time.Since(began).Round(time.Second)))
			case <-done:
				return
			}
		}
	})
	return func() { close(done); reminding.Wait() }
}

package outage

import (
	"regexp"
	"slices"
)

var (
	panicLine  = regexp.MustCompile(`(?m)^\s*(panic: |fatal error: |thread '.*' panicked).*$`)
	leaseLost  = regexp.MustCompile(`(?i)leader ?election lost|lost (the )?(leader|lease)|stopped leading`)
	serverLost = regexp.MustCompile(`failed to wait for apiserver being healthy|connection (refused|reset by peer)`)
)

// Panicked reports whether a program's last lines show a panic, other than one
// with which it gave up on its API server.
func Panicked(lastLines string) bool {
	return slices.ContainsFunc(panicLine.FindAllString(lastLines, -1), func(line string) bool {
		return !leaseLost.MatchString(line) && !serverLost.MatchString(line)
	})
}

// LostLease reports whether a program's last lines say that it could not stay the leader.
func LostLease(lastLines string) bool {
	return leaseLost.MatchString(lastLines) && !Panicked(lastLines)
}

// LostAPIServer reports whether a program's last lines are those of a client that
// gave up on its API server.
func LostAPIServer(lastLines string) bool {
	return LostLease(lastLines) || serverLost.MatchString(lastLines) && !Panicked(lastLines)
}

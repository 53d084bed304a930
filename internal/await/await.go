// Package await polls for a condition and keeps the reason why it did not hold.
package await

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const longestPause = 200 * time.Millisecond

type final struct{ error }

func (f final) Unwrap() error { return f.error }

// Final marks an error after which waiting is pointless.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return final{err}
}

// IsFinal reports whether Final has marked an error.
func IsFinal(err error) bool { return errors.As(err, new(final)) }

// Until calls check at once, and again with a pause that grows from 10 to
// 200 ms, until it returns nil or a Final error. A slow check lengthens the
// pause, since asking a busy server only delays it. When ctx ends, the error
// holds the last reason that check gave.
func Until(ctx context.Context, check func(context.Context) error) error {
	return UntilAfter(ctx, func(context.Context) {}, check)
}

// UntilAfter is Until, but also calls wait after each pause.
func UntilAfter(ctx context.Context, wait func(context.Context), check func(context.Context) error) error {
	var last error
	for pause := 10 * time.Millisecond; ; pause = min(pause*5/4, longestPause) {
		began := time.Now()
		err := check(ctx)
		var stop final
		switch {
		case err == nil:
			return nil
		case errors.As(err, &stop):
			return stop.error
		case ctx.Err() == nil || last == nil:
			// A check that was cut short says less than the one before it.
			last = err
		}
		select {
		case <-ctx.Done():
			if errors.Is(last, context.Cause(ctx)) {
				return last
			}
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		case <-time.After(min(pause+time.Since(began), longestPause)):
			wait(ctx)
		}
	}
}

// Within is Until with a time limit.
func Within(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	ctx, cancel := Limit(ctx, limit)
	defer cancel()
	return Until(ctx, check)
}

// Limit returns a context whose cause, when it runs out, names the limit.
func Limit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
}

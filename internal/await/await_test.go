package await

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// The tests run on synctest's clock, on which no real time passes.
func TestWithin(t *testing.T) {
	notYet, hopeless := errors.New("not yet"), errors.New("hopeless")
	for name, c := range map[string]struct {
		// third is the check from its third call on.
		third func(context.Context) error
		want  string
		cause error
	}{
		"success":       {func(context.Context) error { return Final(nil) }, "", nil},
		"a final error": {func(context.Context) error { return Final(hopeless) }, "hopeless", hopeless},
		"the limit":     {func(context.Context) error { return notYet }, "gave up after 1m0s: not yet", notYet},
		"a check that is cut short": {func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}, "gave up after 1m0s: not yet", notYet},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			err := Within(t.Context(), time.Minute, func(ctx context.Context) error {
				if calls++; calls < 3 {
					return notYet
				}
				return c.third(ctx)
			})
			if !errors.Is(err, c.cause) || err != nil && err.Error() != c.want {
				t.Errorf("%s: got %v, want %q", name, err, c.want)
			}
		})
	}
}

func TestAFinalErrorEndsOnlyTheInnermostWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := []error{Final(errors.New("this attempt is lost")), nil}
		err := Until(t.Context(), func(ctx context.Context) error {
			answer := answers[0]
			answers = answers[1:]
			return Until(ctx, func(context.Context) error { return answer })
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func TestAnInterruptionCanBeToldFromATimeout(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Within(ctx, time.Hour, func(context.Context) error { return errors.New("not yet") }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

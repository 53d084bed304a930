// Package commands runs the user's check commands at every stage.
package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/refusal"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// Check is the check.
type Check struct {
	Lines []string
	// Attempts is how often a failing command is tried, if that is above 1.
	Attempts int
	// Run returns an error if a command could not be run.
	Run func(ctx context.Context, line, name string) (Ran, error)
	// FirstTests is filled with each command's tests as it first reports them, so that a later report cannot drop one unseen.
	FirstTests map[string][]observe.Question
}

// Ran is how a command went.
type Ran struct {
	Output  string
	Failure error
	// JUnit is the folder of its reports.
	JUnit string
}

// Observe runs the commands in order.
func (c Check) Observe(ctx context.Context, _ *observe.View) (observed []observe.Observation, _ error) {
	for n, line := range c.Lines {
		name := fmt.Sprintf("check-%d", n+1) // The line may hold a credential, and keys and causes are stored.
		var last []observe.Observation
		for attempt := 0; attempt == 0 || attempt < c.Attempts && slices.ContainsFunc(last, isRefused); attempt++ {
			now, err := c.try(ctx, line, name)
			if err = cmp.Or(context.Cause(ctx), err); err != nil {
				return observed, err
			}
			last = afterRetry(last, now)
		}
		observed = slices.Concat(observed, c.noLongerReported(name, last), last)
	}
	return observed, nil
}

// afterRetry keeps what a retry leaves out or skips, since only a pass undoes a failure. The command's own observation stays the last.
func afterRetry(earlier, now []observe.Observation) (kept []observe.Observation) {
	position := map[string]int{}
	for n, o := range now {
		position[o.Key] = n
	}
	for _, first := range earlier {
		switch n, ranAgain := position[first.Key]; {
		case !ranAgain && first.State == observe.Unanswered: // The earlier attempt's files could not be read.
		case !ranAgain && isRefused(first) && strings.HasSuffix(first.Name, suiteItself) && len(now) > 1 && !slices.ContainsFunc(now, isRefused):
			kept = append(kept, flaked(first, first)) // It has a case only while it fails.
		case !ranAgain:
			kept = append(kept, first)
		case now[n].State == observe.Skipped, now[n].State == observe.Accepted && first.Flaked, isRefused(first) && isRefused(now[n]):
			now[n] = first
		case now[n].State == observe.Accepted && isRefused(first):
			now[n] = flaked(now[n], first)
		}
	}
	return append(kept, now...)
}

func flaked(passed, failed observe.Observation) observe.Observation {
	passed.Answer = observe.Answer{State: observe.Accepted, Flaked: true, Message: "passed on a retry, after this: " + failed.Message, Evidence: failed.Evidence}
	return passed
}

// noLongerReported says nothing of a command that has failed, and so may not have reached its tests.
func (c Check) noLongerReported(name string, now []observe.Observation) (missing []observe.Observation) {
	tests, own := now[:len(now)-1], now[len(now)-1]
	reported := map[string]bool{}
	first, known := c.FirstTests[name]
	for _, test := range tests {
		if reported[test.Key] = true; !known && c.FirstTests != nil && test.State == observe.Accepted && !strings.HasSuffix(test.Name, suiteItself) {
			c.FirstTests[name] = append(c.FirstTests[name], test.Question)
		}
	}
	for _, q := range first {
		if !reported[q.Key] && !isRefused(own) {
			missing = append(missing, observe.Observation{Question: q, Answer: observe.Answer{State: observe.Skipped, Message: "its command no longer reports it"}})
		}
	}
	return missing
}

func isRefused(o observe.Observation) bool { return o.State == observe.Refused }

// try gives an observation for each of the command's tests, and then its own.
func (c Check) try(ctx context.Context, line, name string) (tests []observe.Observation, err error) {
	own := observe.Ask(observe.Question{Suite: report.SuiteChecks, Name: line, Key: name}, func() observe.Answer {
		var ran Ran
		ran, err = c.Run(ctx, line, name)
		if tests = testsIn(ran.JUnit, name); ran.Failure == nil {
			return observe.Accept
		}
		answer := observe.Answer{State: observe.Refused, Message: ran.Failure.Error()}
		for _, test := range tests {
			if isRefused(test) { // Then they are why it failed.
				answer.Causes = append(answer.Causes, test.Causes...)
			}
		}
		if len(answer.Causes) == 0 {
			answer.Causes = refusal.NotServedIn(ran.Output)
		}
		if status, _, _ := strings.Cut(ran.Failure.Error(), "\n"); len(answer.Causes) == 0 {
			answer.Causes = []refusal.Cause{refusal.Named(refusal.Other, name+status+refusal.NewCause("", textutil.LastLines(ran.Output, 1)).ID)}
		}
		return answer.With("Output", textutil.LastLines(ran.Output, 200))
	})
	return append(tests, own), err
}

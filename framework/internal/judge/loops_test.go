package judge

import (
	"strings"
	"testing"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/history"
)

func TestWriteLoops(t *testing.T) {
	second := func(n int) time.Time { return time.Unix(int64(1000+n), 0) }
	updates := func(stage, user string, count, noEffect int) history.Event {
		return history.Event{Stage: stage, At: second(20), Updates: &history.Updates{
			By: history.Writer{User: user}, Object: "Service shop/web", Count: count, NoEffect: noEffect, First: second(10), Last: second(20), Field: "spec.x",
		}}
	}
	undoing := func(e history.Event, count int, rival string) history.Event {
		e.Updates.Undoing, e.Updates.Rival = count, history.Writer{User: rival}
		return e
	}
	for name, c := range map[string]struct {
		startedAt int
		events    []history.Event
		want      string
	}{
		"to no effect":         {0, []history.Event{updates("step", "a", 21, 20)}, "2.0 times a second, to no effect, over spec.x"},
		"in turns":             {0, []history.Event{updates("step", "a", 21, 0), undoing(updates("step", "b", 21, 0), 20, "a")}, "taking turns with"},
		"in turns, but faster": {0, []history.Event{undoing(updates("step", "a", 31, 20), 10, "b")}, "taking turns with the user b"},
		"two heartbeats":       {0, []history.Event{updates("step", "a", 21, 0), updates("step", "b", 21, 0)}, ""},
		"real work":            {0, []history.Event{updates("step", "a", 21, 0)}, ""},
		"a few writes":         {0, []history.Event{updates("step", "a", 5, 5)}, ""},
		"as at the baseline":   {0, []history.Event{updates("baseline", "a", 15, 15), updates("step", "a", 21, 20)}, ""},
		"too short a baseline": {9, []history.Event{updates("step", "a", 21, 20)}, ""},
	} {
		started := history.Event{Stage: "baseline", At: second(c.startedAt), Started: &history.Started{Program: "a", User: "a"}}
		changes := Stage(history.History{
			Events: append([]history.Event{started}, c.events...), Effects: []history.Effect{{Kind: history.Stops, Stage: "step", From: second(10)}},
		}, "step").Changes
		if c.want == "" && len(changes) > 0 || c.want != "" && (len(changes) != 1 || !strings.Contains(changes[0].Message, c.want)) {
			t.Errorf("%s: got %+v, want %q", name, changes, c.want)
		}
	}
}

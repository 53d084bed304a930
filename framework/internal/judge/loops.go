package judge

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// A loop has this many updates and lasts this long, which a program's start does not.
const (
	leastUpdates = 6
	leastLoop    = 3 * time.Second
	// busier is how many times the baseline's rate it must have.
	busier = 4
)

type updater struct {
	by     history.Writer
	object string
}

// loopState is what write loops are judged by.
type loopState struct {
	// atBaseline counts each updater's updates then, and started is when each program's user first ran.
	atBaseline                 map[updater]int
	started                    map[string]time.Time
	baselineBegan, baselineEnd time.Time
}

// newLoopState has the baseline last until the first step, since a quiet program leaves no event. Events are not in the order of their times.
func newLoopState(h history.History) loopState {
	var atBaseline, later []time.Time
	note := func(stage string, at time.Time) {
		switch {
		case at.IsZero():
		case stage == string(skew.StepBaseline):
			atBaseline = append(atBaseline, at)
		default:
			later = append(later, at)
		}
	}
	for _, e := range h.Events {
		note(e.Stage, e.At)
	}
	for _, e := range h.Effects {
		note(e.Stage, e.From)
	}
	s := loopState{atBaseline: map[updater]int{}, started: map[string]time.Time{}}
	if len(atBaseline) > 0 && len(later) > 0 {
		s.baselineBegan, s.baselineEnd = slices.MinFunc(atBaseline, time.Time.Compare), slices.MinFunc(later, time.Time.Compare)
	}
	return s
}

func (j *judge) seeUpdates(u history.Updates) {
	key := updater{u.By, u.Object}
	if j.stage == string(skew.StepBaseline) {
		j.atBaseline[key] += u.Count
		return
	}
	sum := cmp.Or(j.updates[key], &history.Updates{By: u.By, Object: u.Object, First: u.First})
	sum.Count, sum.NoEffect, sum.Last, sum.Field = sum.Count+u.Count, sum.NoEffect+u.NoEffect, u.Last, cmp.Or(u.Field, sum.Field)
	sum.Undoing, sum.Rival = sum.Undoing+u.Undoing, cmp.Or(u.Rival, sum.Rival)
	j.updates[key] = sum
}

// isNewlyBusy needs a baseline that was long enough to have shown the same rate.
func (j *judge) isNewlyBusy(u *history.Updates) bool {
	span, seen := u.Last.Sub(u.First), j.baselineEnd.Sub(cmp.Or(j.started[u.By.User], j.baselineBegan))
	if u.Count < leastUpdates || span < leastLoop {
		return false
	}
	expected := float64(u.Count) * seen.Seconds() / span.Seconds()
	return expected >= busier && float64(busier*j.atBaseline[updater{u.By, u.Object}]) <= expected
}

// takesTurns is for a writer that has undone others' writes several times.
func takesTurns(u *history.Updates) bool { return 2*u.Undoing >= leastUpdates }

func (j *judge) findLoops() {
	byObject := map[string][]*history.Updates{}
	for key, u := range j.updates {
		if j.isNewlyBusy(u) && 2*(u.NoEffect+u.Undoing) > u.Count {
			byObject[key.object] = append(byObject[key.object], u)
		}
	}
	for _, object := range slices.Sorted(maps.Keys(byObject)) {
		all := byObject[object]
		slices.SortFunc(all, func(a, b *history.Updates) int { return strings.Compare(fmt.Sprint(a.By), fmt.Sprint(b.By)) })
		u, how := all[max(0, slices.IndexFunc(all, takesTurns))], "to no effect"
		users := []string{u.By.User}
		if takesTurns(u) {
			how, users = "taking turns with "+cmp.Or(j.name(u.Rival), "another writer"), append(users, cmp.Or(u.Rival.User, u.By.User))
		}
		if takesTurns(u) && u.Rival == u.By {
			how = "undoing its own writes"
		}
		if u.Field != "" {
			how += ", over " + u.Field
		}
		message := fmt.Sprintf("It was left alone at the baseline, and %s now writes to it %.1f times a second, %s.",
			j.name(u.By), float64(u.Count-1)/u.Last.Sub(u.First).Seconds(), how)
		kind, name, _ := strings.Cut(object, " ")
		title := kind + "/" + path.Base(name)
		slices.Sort(users)
		q := observe.Question{Suite: report.SuiteChanges, Subject: title, Name: title + " is in no write loop"}
		cause := refusal.Named(refusal.Other, fmt.Sprint("a loop of ", users, " on ", kind)).Saying(message)
		j.Changes = append(j.Changes, observe.ChangeOf(observe.WriteLoop, q, cause))
	}
}

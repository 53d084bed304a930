package outage

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAnAbsenceExplainsOnlyExitsThatFollowItClosely(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const grace = 20 * time.Second
		var absence Absence
		expect := func(when string, started time.Time, want bool) {
			t.Helper()
			if got := absence.Explains(started, grace); got != want {
				t.Errorf("%s: explained is %t, want %t", when, got, want)
			}
		}
		old := time.Now()
		expect("before any absence", old, false)
		end := absence.Begin()
		<-time.After(time.Hour)
		expect("during a long absence", old, true)
		end()
		<-time.After(time.Second)
		expect("just after it", old, true)
		expect("for a program that started after it", time.Now(), false)
		<-time.After(grace)
		expect("long after it", old, false)
	})
}

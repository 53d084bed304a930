package commands

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/compare"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/observe/observetest"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

func TestAFailedCommandHasTheCauseOfItsOutput(t *testing.T) {
	const gone = `error: no matches for kind "CronJob" in version "batch/v1beta1"`
	check := Check{Lines: []string{"good", "old", "bad"}, Run: func(_ context.Context, line, _ string) (Ran, error) {
		if line == "good" {
			return Ran{}, nil
		}
		return Ran{Output: map[string]string{"old": gone, "bad": "wrong answer"}[line], Failure: errors.New("exit status 1")}, nil
	}}
	results := observetest.NewWalk(t).Expect(t, check, observetest.APIServer, "failed old", "failed bad").Results
	if results[1].Causes[0].Name != "batch/v1beta1 CronJob" || results[2].Evidence[0].Text != "wrong answer" {
		t.Errorf("got %+v", results)
	}
}

func TestACommandThatCannotBeRunGivesNoResult(t *testing.T) {
	check := Check{Lines: []string{"a"}, Run: func(context.Context, string, string) (Ran, error) { return Ran{}, syscall.ENOSPC }}
	if observed, err := check.Observe(t.Context(), nil); len(observed) > 0 || !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v, %v", observed, err)
	}
}

func TestEachTestOfAJUnitFileIsAResult(t *testing.T) {
	const passing = `<testsuites><testsuite name="s"><testcase name="a"/><testcase classname="k" name="b" time="0.5"/></testsuite></testsuites>`
	withB := func(child string) string { return strings.Replace(passing, `0.5"/>`, `0.5">`+child+"</testcase>", 1) }
	const unread = "unchecked the JUnit files of check-1 can be read"
	for file, want := range map[string][]string{
		passing: nil, "\ufeff" + passing: nil, `<?xml version="1.0" encoding="ISO-8859-1"?>` + passing: nil,
		withB(`<failure message="no">why</failure>`): {"failed k b: no"}, withB(`<error>boom</error>`): {"failed k b: boom"},
		withB(`<skipped/>`):                        {"changed skip k b"},
		passing + withB(`<failure message="no"/>`): {"failed k b: no"},
		strings.Replace(passing, "</testsuite>", `<error message="set-up"/></testsuite>`, 1):    {"failed s the suite itself: set-up"},
		strings.Replace(passing, "</testsuites>", `<failure message="fatal"/></testsuites>`, 1): {"failed the suite itself: fatal"},
		strings.Replace(withB(`<failure/>`), `name="s"`, `name="t"`, 1) + passing:               {"failed t: k b"},
		"": {unread}, passing[:60]: {unread}, "<testsuites/>": {unread},
	} {
		w, dir := observetest.NewWalk(t), t.TempDir()
		check := Check{Lines: []string{"suite"}, Run: func(context.Context, string, string) (Ran, error) { return Ran{JUnit: dir}, nil }}
		write := func(text string) {
			if err := os.WriteFile(filepath.Join(dir, "report.xml"), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write(passing)
		if results := w.Expect(t, check, observetest.Baseline).Results; len(results) != 3 || results[0].Name != "s a" {
			t.Errorf("got %+v", results)
		}
		write(file)
		w.Expect(t, check, observetest.APIServer, want...)
	}
}

func TestACommandThatPassesOnARetryHasFlaked(t *testing.T) {
	for attempts, want := range map[int]report.Status{0: report.Failed, 2: report.Failed, 3: report.Flaked} {
		failures := []error{errors.New("first"), errors.New("second"), nil}
		check := Check{Lines: []string{"a"}, Attempts: attempts, Run: func(context.Context, string, string) (ran Ran, _ error) {
			ran.Failure, failures = failures[0], failures[1:]
			return ran, nil
		}}
		observed, err := check.Observe(t.Context(), nil)
		if results := compare.Stage(compare.NewBaseline(nil), observe.Stage{}, observed, false).Results; err != nil || results[0].Status != want {
			t.Errorf("%d attempts: %+v, %v", attempts, results, err)
		}
	}
}

func TestATestThatIsNoLongerReportedIsAChange(t *testing.T) {
	w, dir, cases := observetest.NewWalk(t), t.TempDir(), `<testcase name="a"/><testcase name="b"/>`
	check := Check{Lines: []string{"suite"}, FirstTests: map[string][]observe.Question{}, Run: func(context.Context, string, string) (Ran, error) {
		return Ran{JUnit: dir}, os.WriteFile(filepath.Join(dir, "report.xml"), []byte("<testsuite>"+cases+"</testsuite>"), 0o600)
	}}
	w.Expect(t, check, observetest.Baseline)
	cases = `<testcase name="a"/>`
	if changes := w.Expect(t, check, observetest.APIServer, "changed skip b").Changes; !strings.Contains(changes[0].Message, "no longer reports") {
		t.Errorf("got %+v", changes)
	}
}

func TestACleanRetryUndoesTheFailureOfASuiteItself(t *testing.T) {
	dir, attempts := t.TempDir(), []string{`<error message="set-up"/>`, `<testcase name="a"/>`}
	check := Check{Lines: []string{"suite"}, Attempts: 2, Run: func(context.Context, string, string) (Ran, error) {
		text := "<testsuite>" + attempts[0] + "</testsuite>"
		attempts = attempts[1:]
		return Ran{JUnit: dir}, os.WriteFile(filepath.Join(dir, "report.xml"), []byte(text), 0o600)
	}}
	if results := observetest.NewWalk(t).Expect(t, check, observetest.Baseline).Results; results[0].Status != report.Flaked {
		t.Errorf("got %+v", results)
	}
}

func TestOnlyAPassUndoesATestsFailure(t *testing.T) {
	const failing, other = `<testcase name="a"><failure/></testcase>`, `<testcase name="b"/>`
	for second, want := range map[string]report.Status{
		`<testcase name="a"/>`: report.Flaked, other: report.Failed, `<testcase name="a"><skipped/></testcase>`: report.Failed,
	} {
		dir, attempts := t.TempDir(), []string{failing + other, second}
		check := Check{Lines: []string{"suite"}, Attempts: 2, Run: func(context.Context, string, string) (Ran, error) {
			text := "<testsuite>" + attempts[0] + "</testsuite>"
			attempts = attempts[1:]
			return Ran{JUnit: dir}, os.WriteFile(filepath.Join(dir, "report"), []byte(text), 0o600)
		}}
		got := map[string]report.Status{}
		observed, err := check.Observe(t.Context(), nil)
		for _, result := range compare.Stage(compare.NewBaseline(nil), observe.Stage{}, observed, false).Results {
			got[result.Name] = result.Status
		}
		if err != nil || got["a"] != want || got["b"] != report.Passed {
			t.Errorf("after %s: %v, %v", second, got, err)
		}
	}
}

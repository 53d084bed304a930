package commands

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/refusal"
	"github.com/skewwalk/skewwalk/internal/textfile"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// maxReport bounds one JUnit file.
const maxReport = 64 << 20

// suiteItself names the case that stands for a failure outside any test.
const suiteItself = "the suite itself"

// suite is <testsuites> or <testsuite>, which can nest.
type suite struct {
	Name   string     `xml:"name,attr"`
	Suites []suite    `xml:"testsuite"`
	Cases  []testCase `xml:"testcase"`
	// Failures and Errors are of its own set-up.
	Failures []outcome `xml:"failure"`
	Errors   []outcome `xml:"error"`
}

type testCase struct {
	Name     string    `xml:"name,attr"`
	Class    string    `xml:"classname,attr"`
	Time     string    `xml:"time,attr"`
	Failures []outcome `xml:"failure"`
	Errors   []outcome `xml:"error"`
	Skipped  *outcome  `xml:"skipped"`
	suite    string
}

type outcome struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// testsIn gives one observation for each name among the test cases of a folder's XML files.
func testsIn(dir, command string) (observed []observe.Observation) {
	position := map[string]int{}
	add := func(name string, seconds float64, answer observe.Answer) {
		if n, seen := position[name]; seen {
			observed[n].Answer = observe.Worst(observed[n].Answer, answer)
			return
		}
		question := observe.Question{Suite: report.SuiteChecks, Name: name, Key: command + " " + refusal.Named("", name).ID}
		position[name], observed = len(observed), append(observed, observe.Observation{Question: question, Answer: answer, Seconds: seconds})
	}
	var all []testCase
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // Each file has its own answer.
		if err != nil || !entry.Type().IsRegular() || !isReport(path) {
			return nil
		}
		cases, err := readCases(path)
		if err != nil {
			cause := refusal.Named(refusal.Unanswered, command+" JUnit")
			add("the JUnit files of "+command+" can be read", 0, observe.Because(observe.Unanswered, cause, "%s cannot be read: %v", entry.Name(), err))
		}
		all = append(all, cases...)
		return nil
	})
	firstSuite, inSeveral := map[string]string{}, map[string]bool{}
	for _, c := range all {
		firstSuite[c.name()] = cmp.Or(firstSuite[c.name()], c.suite)
		inSeveral[c.name()] = inSeveral[c.name()] || firstSuite[c.name()] != c.suite
	}
	for _, c := range all {
		name := c.name()
		if inSeveral[name] {
			name = c.suite + ": " + name
		}
		seconds, _ := time.ParseDuration(c.Time + "s") // It is optional.
		add(name, seconds.Seconds(), c.answer(name))
	}
	return observed
}

// isReport also takes a file of another name that opens as a report does.
func isReport(path string) bool {
	file, err := os.Open(path)
	var opening []byte
	if err == nil {
		opening, _ = io.ReadAll(io.LimitReader(file, 1<<10)) // What cannot be read goes by its name.
		_ = file.Close()
	}
	return strings.EqualFold(filepath.Ext(path), ".xml") || reportOpening.Match(opening)
}

var reportOpening = regexp.MustCompile(`^\x{feff}?\s*(<\?xml[^>]*>\s*)?<testsuite`)

func (c testCase) name() string { return strings.TrimSpace(c.Class + " " + c.Name) }

func readCases(path string) ([]testCase, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxReport {
		return nil, fmt.Errorf("its size is over the limit of %d MiB", maxReport>>20)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = textfile.ToUTF8(data)
	}
	if err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	var cases []testCase
	for { // A tool that runs twice may append a second document.
		var top suite
		switch err := decoder.Decode(&top); {
		case errors.Is(err, io.EOF) && len(cases) > 0:
			return cases, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it has no test case")
		case err != nil:
			return cases, fmt.Errorf("it is cut off or not XML: %w", err)
		}
		cases = append(cases, top.all()...)
	}
}

func (s suite) all() []testCase {
	cases := s.Cases
	if len(s.Failures)+len(s.Errors) > 0 {
		cases = append(cases, testCase{Name: suiteItself, Failures: s.Failures, Errors: s.Errors})
	}
	for n := range cases {
		cases[n].Class, cases[n].suite = cmp.Or(cases[n].Class, s.Name), s.Name
	}
	for _, child := range s.Suites {
		cases = append(cases, child.all()...)
	}
	return cases
}

func (c testCase) answer(name string) observe.Answer {
	failures := append(c.Failures, c.Errors...)
	switch {
	case len(failures) > 0:
		f := failures[0]
		message := textutil.Shorten(cmp.Or(strings.TrimSpace(f.Message), strings.TrimSpace(f.Text), "it failed"), 2000)
		answer := observe.Answer{State: observe.Refused, Message: message, Causes: refusal.NotServedIn(f.Message + f.Text)}
		if len(answer.Causes) == 0 {
			answer.Causes = []refusal.Cause{refusal.Named(refusal.Other, name)}
		}
		return answer.With("Output", textutil.LastLines(f.Text, 200))
	case c.Skipped != nil:
		return observe.Answer{State: observe.Skipped, Message: cmp.Or(c.Skipped.Message, "the test was skipped")}
	}
	return observe.Accept
}

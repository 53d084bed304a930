package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitRun struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Time   string       `xml:"time,attr"`
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Time  string      `xml:"time,attr"`
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Time    string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
	Output  string     `xml:"system-out,omitempty"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (c *junitCounts) count(test junitCase) {
	c.Tests++
	switch {
	case test.Failure != nil:
		c.Failures++
	case test.Error != nil:
		c.Errors++
	case test.Skipped != nil:
		c.Skipped++
	}
}

func (r *Report) writeJUnit(w io.Writer) error {
	run := junitRun{Name: "skewwalk", Time: junitTime(r.Seconds)}
	stageNames := uniqueNames{}
	for n := range r.Stages {
		stage := &r.Stages[n]
		suite := junitSuite{Name: stageNames.next("", stableStageName(stage.ID)), Time: junitTime(stage.Seconds)}
		caseNames := uniqueNames{}
		for _, result := range stage.Results {
			name := fmt.Sprintf("%s [%s]", caseNames.next(result.Suite, oneLine(result.Name)), suite.Name)
			suite.Cases = append(suite.Cases, resultCase(name, stage, result))
		}
		run.Suites = append(run.Suites, suite)
	}
	run.Suites = append(run.Suites, junitSuite{Name: "skewwalk", Time: junitTime(0), Cases: []junitCase{r.runCase()}})
	for n := range run.Suites {
		for _, test := range run.Suites[n].Cases {
			run.count(test)
			run.Suites[n].count(test)
		}
	}
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	return encoder.Encode(run)
}

func resultCase(name string, stage *Stage, result Result) junitCase {
	test := junitCase{Name: name, Class: oneLine(result.Suite), Time: junitTime(result.Seconds)}
	switch result.Status {
	case Passed:
	case Skipped:
		test.Skipped = note(result.Message)
	case Waived:
		test.Skipped = note("waived: " + result.Message)
	case Flaked:
		test.Output = "flaked: passed on a retry\n" + printable(result.Message)
	default:
		test.Failure = note(result.Message)
		test.Failure.Text += "\n\nStage: " + printable(stage.ID)
		if result.Since != "" {
			test.Failure.Text += "\nFailing since: " + printable(result.Since)
			break
		}
		for _, evidence := range result.Evidence {
			test.Failure.Text += printable("\n\n" + evidence.Title + ":\n" + evidence.Text)
		}
	}
	return test
}

// runCase stands for the run itself. Without it, a run that stopped early would
// be a list of passes.
func (r *Report) runCase() junitCase {
	test := junitCase{Name: "the run reaches its end", Class: "skewwalk", Time: junitTime(0)}
	switch why := r.incomplete(); {
	case why != "":
		test.Error = note(strings.TrimSpace(why + " " + r.Error))
	case r.Verdict == Fail && r.FirstFailure == nil:
		test.Failure = note(strings.TrimSpace(r.headline() + " " + r.Error))
	}
	return test
}

func note(text string) *junitNote {
	text = printable(text)
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return &junitNote{Message: elide(first, 500), Text: text}
}

// stableStageName leaves the patch out, since "1.34" is a newer one each month.
func stableStageName(text string) string {
	id := parseStageID(oneLine(text))
	if id.version == "" {
		return id.rollback + id.rest
	}
	minor, _, _ := strings.Cut(strings.TrimPrefix(id.version, "1."), ".")
	return id.rollback + "1." + minor + "/" + id.rest
}

// uniqueNames numbers repeats, which JUnit readers would merge into one test.
type uniqueNames map[resultKey]int

func (u uniqueNames) next(scope, name string) string {
	key := resultKey{scope, name}
	if u[key]++; u[key] > 1 {
		return fmt.Sprintf("%s #%d", name, u[key])
	}
	return name
}

func junitTime(seconds float64) string { return fmt.Sprintf("%.3f", seconds) }

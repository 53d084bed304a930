package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"iter"
	"slices"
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
	Time  string     `xml:"time,attr"`
	Cases junitCases `xml:"testcase"`
}

// junitCases are made as they are written, since a large run has hundreds of thousands.
type junitCases iter.Seq[junitCase]

func (cases junitCases) MarshalXML(encoder *xml.Encoder, start xml.StartElement) error {
	for test := range cases {
		if err := encoder.EncodeElement(test, start); err != nil {
			return err
		}
	}
	return nil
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
		name := stageNames.next("", stableStageName(stage.ID))
		run.Suites = append(run.Suites, junitSuite{Name: name, Time: junitTime(stage.Seconds), Cases: stageCases(name, stage)})
	}
	run.Suites = append(run.Suites, junitSuite{Name: "skewwalk", Time: junitTime(0), Cases: junitCases(slices.Values([]junitCase{r.runCase()}))})
	for n := range run.Suites {
		for test := range run.Suites[n].Cases {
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

func stageCases(suiteName string, stage *Stage) junitCases {
	return func(yield func(junitCase) bool) {
		caseNames := make(uniqueNames, len(stage.Results))
		for _, result := range stage.Results {
			name := caseNames.next(result.Suite, oneLine(result.Name)) + " [" + suiteName + "]"
			if !yield(resultCase(name, stage, result)) {
				return
			}
		}
	}
}

func resultCase(name string, stage *Stage, result Result) junitCase {
	test := junitCase{Name: name, Class: oneLine(result.Suite), Time: junitTime(result.Seconds)}
	switch result.Status {
	case Passed:
		if result.CarriedFrom != "" {
			test.Skipped = note("carried over: it passed at " + result.CarriedFrom + ", and no step since has changed what it depends on")
		}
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
	case r.Verdict == Error:
		test.Error = note(r.headline() + " " + r.covered())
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

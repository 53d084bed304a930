package objects

import (
	"fmt"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/judge"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// aspect is one of the things that are checked of an object, in report order.
type aspect int

const (
	undisturbed aspect = iota
	ready
	appliesAgain
	takesUpdate
	survivesOldWrite
	creatable
	getsNewPods
	aspects
)

var aspectNames = [aspects]string{
	judge.IsUndisturbed, "is ready", "applies again", judge.TakesUpdate,
	"survives a write through the oldest API server", "could be created from nothing", "can get new pods",
}

// outcome is one aspect of one object. The zero value means that it does not apply.
type outcome struct {
	status   report.Status
	message  string
	evidence []report.Evidence
	seconds  float64
}

var passed = outcome{status: report.Passed}

func skipped(reason string) outcome { return outcome{status: report.Skipped, message: reason} }

func failed(format string, args ...any) outcome {
	return outcome{status: report.Failed, message: fmt.Sprintf(format, args...)}
}

func (o outcome) with(title, text string) outcome {
	if strings.TrimSpace(text) != "" {
		o.evidence = append(o.evidence, report.Evidence{Title: title, Text: text})
	}
	return o
}

type sheet [aspects]outcome

func (s *sheet) time(a aspect, check func() outcome) {
	started := time.Now()
	s[a] = check()
	s[a].seconds = time.Since(started).Seconds()
}

// lastWarning returns the newest warning among events as a further line, which names what refused a pod.
func lastWarning(events string) string {
	at := strings.LastIndex(events, " Warning ")
	if at < 0 {
		return ""
	}
	warning, _, _ := strings.Cut(events[at+1:], "\n")
	return "\n" + textutil.Shorten(warning, 1000)
}

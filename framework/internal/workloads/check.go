package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/kube"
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
	"is undisturbed", "is ready", "applies again", "takes a real update",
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

// Check checks every object, looking before touching, and then runs the user's
// commands. An error means that the checks themselves could not run.
func (s *Session) Check(ctx context.Context, status control.Status) ([]report.Result, error) {
	if err := s.enter(status); err != nil {
		return nil, err
	}
	s.learnLiveSecrets(ctx)
	results, err := s.checkObjects(ctx)
	if err != nil {
		return nil, s.secrets.scrubError(err)
	}
	results = append(results, s.runChecks(ctx)...)
	deprecations, err := s.reportDeprecations(ctx)
	return append(results, deprecations...), err
}

func (s *Session) checkObjects(ctx context.Context) ([]report.Result, error) {
	if len(s.Objects) == 0 {
		return nil, nil
	}
	sheets := make([]sheet, len(s.Objects))
	if err := s.look(ctx, sheets); err != nil {
		return nil, err
	}
	each(ctx, s.Objects, func(n int, o *object) { s.touch(ctx, o, &sheets[n]) })
	if err := s.lookAgain(ctx, sheets); err != nil {
		return nil, err
	}
	if err := s.tryNewPods(ctx, sheets); err != nil || ctx.Err() != nil {
		return nil, errors.Join(err, context.Cause(ctx))
	}
	var results []report.Result
	for n, o := range s.Objects {
		for a, out := range sheets[n] {
			if out.status == "" {
				continue
			}
			results = append(results, report.Result{
				Suite: suiteWorkloads, Name: o.Title + " " + aspectNames[a], Status: out.status,
				Message: s.secrets.scrubAbout(o, out.message), Seconds: out.seconds, Evidence: out.evidence,
			})
		}
	}
	return results, nil
}

// settle lets the controllers act and the objects come to rest, and reads them.
func (s *Session) settle(ctx context.Context, objects []*object) ([]reading, survey, error) {
	if err := s.awaitControllers(ctx, objects); errors.Is(err, errNoCanary) {
		s.Warn(fmt.Sprintf("a disturbance may show one stage late, because %v", err))
	} else if err != nil {
		return nil, survey{}, err
	}
	readings := s.awaitReady(ctx, objects)
	v, err := s.survey(ctx)
	return readings, v, err
}

func (s *Session) look(ctx context.Context, sheets []sheet) error {
	readings, v, err := s.settle(ctx, s.Objects)
	if err != nil {
		return err
	}
	e := s.excuses(v)
	each(ctx, s.Objects, func(n int, o *object) {
		sheet := &sheets[n]
		if !o.installed() {
			reason := o.Withheld
			if o.Refused != "" {
				reason = "it could not be installed"
			}
			sheet[undisturbed], sheet[ready] = skipped(reason), skipped(reason)
		} else if r := readings[n]; r.live == nil {
			sheet[undisturbed], sheet[ready] = judgeAbsence(o, r.err, e)
		} else {
			sheet[undisturbed], sheet[ready] = s.judgeChange(ctx, o, s.sight(o, r.live, v), e), s.judgeReadiness(ctx, o, r, v)
		}
	})
	s.Nodes = v.nodeSightings()
	return nil
}

// judgeAbsence gives the first two outcomes of an object that cannot be read.
func judgeAbsence(o *object, err error, e excuses) (outcome, outcome) {
	gone := apierrors.IsNotFound(err)
	switch {
	case gone && o.is("batch", "Job") && has(o.manifest.Object, "spec", "ttlSecondsAfterFinished"):
		return skipped("it was removed after its time to live"), skipped("it was removed after its time to live")
	case gone && o.is("", "Pod") && o.Last != nil && e.forLoss(podSighting{UID: o.Last.UID, Node: lastNode(o.Last)}):
		const reason = "a drain removed it, and nothing recreates a pod without a controller"
		o.Withheld = reason // The drain will not be known at the next look.
		return skipped(reason), skipped(reason)
	case gone:
		return failed("%s no longer exists.", o.identity), skipped("it no longer exists")
	}
	return failed("%s cannot be read: %v", o.identity, err), skipped("it cannot be read")
}

func lastNode(s *sighting) string {
	if len(s.Pods) == 0 {
		return ""
	}
	return s.Pods[0].Node
}

func (s *Session) judgeChange(ctx context.Context, o *object, now *sighting, e excuses) outcome {
	before := o.Last
	o.Last = now
	if before == nil {
		return passed
	}
	edited := before.Generation != now.Generation || (now.Generation == 0 && before.Fields.diff(now.Fields, true) != "")
	if o.Watched && before.UID == now.UID && edited {
		return skipped("someone has changed it since the last phase, which could explain anything")
	}
	d := compare(before, now, e)
	if len(d.findings) == 0 {
		return passed
	}
	return failed("%s was not changed, yet %s.", o.identity, strings.Join(d.findings, "; and ")).
		with("Diff", d.diff).with("Events", s.server.Events(ctx, o.Namespace, o.Name))
}

func (s *Session) judgeReadiness(ctx context.Context, o *object, r reading, v survey) outcome {
	if reason := s.whyNeverReady(o); reason != "" {
		return skipped(reason)
	}
	if r.unready == nil {
		return passed
	}
	out := failed("%s is not ready: %v", o.identity, r.unready).with("Events", s.server.Events(ctx, o.Namespace, o.Name))
	pods := v.pods[r.live.GetUID()]
	if n := slices.IndexFunc(pods, func(p *corev1.Pod) bool { return !kube.PodReady(p) }); n >= 0 {
		out.message += "\nIt has " + kube.DescribePod(pods[n])
		if s.status.RealNodes {
			out = out.with("Log of pod "+pods[n].Name, s.server.PodLog(ctx, pods[n], 50))
		}
	}
	return out
}

// lookAgain finds the rollouts that the update started, and leaves a sighting
// for the next stage, so that no change falls between two.
func (s *Session) lookAgain(ctx context.Context, sheets []sheet) error {
	var touched []*object
	var theirs []*sheet
	for n, o := range s.Objects {
		if sheets[n][takesUpdate].status == report.Passed && o.Last != nil && len(o.Last.Pods) > 0 {
			touched, theirs = append(touched, o), append(theirs, &sheets[n])
		}
	}
	if len(touched) == 0 {
		return nil
	}
	readings, v, err := s.settle(ctx, touched)
	if err != nil {
		return err
	}
	for n, o := range touched {
		if readings[n].live == nil {
			continue // The next stage reports it.
		}
		now := s.sight(o, readings[n].live, v)
		// Restarts are not the update's doing, so they are left for the next look.
		for k, pod := range now.Pods {
			if was := slices.IndexFunc(o.Last.Pods, func(p podSighting) bool { return p.UID == pod.UID }); was >= 0 {
				now.Pods[k].Restarts = o.Last.Pods[was].Restarts
			}
		}
		if d := compare(o.Last, now, s.excuses(v)); len(d.findings) > 0 && theirs[n][undisturbed].status != report.Failed {
			theirs[n][takesUpdate] = failed("%s got only a new annotation, yet %s.", o.identity, strings.Join(d.findings, "; and ")).with("Diff", d.diff)
		}
		o.Last = now
	}
	return nil
}

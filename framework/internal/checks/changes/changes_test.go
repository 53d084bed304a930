package changes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/observe/observetest"
)

const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: nightly, namespace: shop},
  spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: main, image: job}]}}}}`

// setting makes the server set a field of a kind's spec.
func setting(kind, field string, value func() string) func(string, *unstructured.Unstructured) error {
	return func(verb string, u *unstructured.Unstructured) error {
		if verb != "create" || u.GetKind() != kind {
			return nil
		}
		return unstructured.SetNestedField(u.Object, value(), "spec", field)
	}
}

// handling makes the controller give a suspended job a condition, and complete any other.
func handling(ofSuspended string) func(*unstructured.Unstructured) []*unstructured.Unstructured {
	return func(created *unstructured.Unstructured) []*unstructured.Unstructured {
		kind := "Complete"
		if suspended, _, _ := unstructured.NestedBool(created.Object, "spec", "suspend"); suspended {
			kind = ofSuspended
		}
		created.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": kind, "status": "True"}}}
		return nil
	}
}

func TestWhatALaterServerAnswersDifferently(t *testing.T) {
	var counter atomic.Int64
	for name, c := range map[string]struct {
		admit func(string, *unstructured.Unstructured) error
		want  []string
	}{
		"nothing":                    {},
		"a new default":              {setting("Job", "mode", func() string { return "new" }), []string{"changed object Job/nightly:  -> spec.mode: new"}},
		"a new default of pods":      {setting("Pod", "mode", func() string { return "new" }), []string{"changed pod Job/nightly:  -> spec.mode: new"}},
		"a value that is not steady": {admit: setting("Job", "mode", func() string { return fmt.Sprint("v", counter.Add(1)) })},
		"no answer": {observetest.Refusing("create", "Pod", observetest.ErrTimeout), []string{
			"unchecked Job/nightly could be restored", "unchecked Job/nightly gets the same pods", "unchecked Job/nightly is handled",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w, check := observetest.NewWalk(t, job), &Check{}
			w.Control = handling("Suspended")
			w.Expect(t, check, observetest.Baseline)
			w.Admit = c.admit
			w.Expect(t, check, observetest.APIServer, c.want...)
		})
	}
}

func TestTheCopyOfASuspendedJobIsSuspended(t *testing.T) {
	w, check := observetest.NewWalk(t, job), &Check{}
	w.Control = handling("Suspended")
	w.Expect(t, check, observetest.Baseline)
	w.Control = handling("Failed")
	w.Expect(t, check, observetest.APIServer, "changed controller Job/nightly: conditions: Suspended=True")
}

func TestAFailedRequestAtTheBaselineIsUncheckedAndTheComparisonGoesOn(t *testing.T) {
	w, check := observetest.NewWalk(t, `{apiVersion: v1, kind: Service, metadata: {name: a}}`), &Check{}
	w.Admit = observetest.Refusing("create", "Service", observetest.ErrTimeout)
	w.Expect(t, check, observetest.Baseline, "unchecked Service/a could be restored", "unchecked Service/a is stored")
	w.Admit = nil
	w.Expect(t, check, observetest.APIServer)
	w.Admit = setting("Service", "mode", func() string { return "new" })
	w.Expect(t, check, observetest.APIServer, "changed object Service/a")
}

func TestARuleWhoseMetricIsGoneIsAChange(t *testing.T) {
	const rule = `{apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule, metadata: {name: a},
  spec: {groups: [{name: g, rules: [{alert: Slow, expr: "apiserver_slow > 0"}]}]}}`
	for name, c := range map[string]struct {
		page string
		err  error
		want []string
	}{
		"it stays":   {page: "apiserver_slow 1\n"},
		"it is gone": {page: "apiserver_other 1\n", want: []string{"changed metric PrometheusRule/a"}},
		"no page":    {err: errors.New("refused"), want: []string{"unchecked PrometheusRule/a"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, page, err := observetest.NewWalk(t, rule), "apiserver_slow 1\n", error(nil)
				check := &Check{Pages: func(context.Context) (map[skew.Component][]string, error) {
					<-time.After(time.Second)
					return map[skew.Component][]string{skew.APIServer: {page}}, err
				}}
				check.ReadEarlyMetrics(t.Context())
				w.Expect(t, check, observetest.Baseline)
				page, err = c.page, c.err
				w.Expect(t, check, observetest.APIServer, c.want...)
			})
		})
	}
}

func TestACopyThatIsRefusedStandsForNoOtherWorkload(t *testing.T) {
	var manifests []string
	for n := range 20 {
		manifests = append(manifests, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: w%d},
  spec: {paused: true, template: {spec: {containers: [{name: main, image: web}]}}}}`, n))
	}
	w := observetest.NewWalk(t, manifests...)
	w.Admit = func(_ string, u *unstructured.Unstructured) error {
		if strings.HasPrefix(u.GetName(), "w0-copy-") {
			return observetest.ErrDenied
		}
		return nil
	}
	w.Expect(t, &Check{}, observetest.Baseline)
	if !slices.ContainsFunc(w.Created, func(u *unstructured.Unstructured) bool { return strings.HasPrefix(u.GetName(), "w1-copy-") }) {
		t.Errorf("w1 got no copy among %d", len(w.Created))
	}
}

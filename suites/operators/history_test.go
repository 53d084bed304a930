package operators

import (
	"slices"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
)

var (
	waiting   = transition{v1alpha1.CSVPhaseInstalling, v1alpha1.CSVReasonWaiting, "1"}
	succeeded = transition{v1alpha1.CSVPhaseSucceeded, v1alpha1.CSVReasonInstallSuccessful, "1"}
	unhealthy = transition{v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonComponentUnhealthy, "1"}
	conflict  = transition{v1alpha1.CSVPhaseFailed, v1alpha1.CSVReasonInterOperatorGroupOwnerConflict, "1"}
)

func TestSince(t *testing.T) {
	type history = []transition
	for name, test := range map[string]struct{ before, now, want history }{
		"unchanged":            {history{waiting, succeeded}, history{waiting, succeeded}, nil},
		"a flip in one second": {history{succeeded}, history{succeeded, conflict, succeeded}, history{conflict, succeeded}},
		"trimmed":              {history{waiting, succeeded}, history{succeeded, conflict}, history{conflict}},
		"all new":              {history{waiting, succeeded}, history{conflict, succeeded}, history{conflict, succeeded}},
	} {
		if got := since(test.before, test.now); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestDisturbance(t *testing.T) {
	flip := func(o *observation, through transition) { o.History = []transition{succeeded, through, succeeded} }
	for name, test := range map[string]struct {
		change    func(*observation)
		disturbed bool
	}{
		"nothing":                   {func(*observation) {}, false},
		"a drain":                   {func(o *observation) { flip(o, unhealthy); o.Availability = "2" }, false},
		"unhealthy without a cause": {func(o *observation) { flip(o, unhealthy) }, true},
		"a conflict during a drain": {func(o *observation) { flip(o, conflict); o.Availability = "2" }, true},
		"a new CSV":                 {func(o *observation) { o.CSV = "other" }, true},
		"a new Deployment":          {func(o *observation) { o.Deployment = "other" }, true},
		"a rollout":                 {func(o *observation) { o.Template = "2" }, true},
	} {
		before := observation{CSV: "c", Deployment: "d", Template: "1", Availability: "1", History: []transition{succeeded}}
		now := before
		test.change(&now)
		if err := now.disturbance(before); (err != nil) != test.disturbed {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

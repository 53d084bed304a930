package recorder

import (
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
)

func TestAnUpdateUndoesAnotherIfAFieldGetsItsEarlierValue(t *testing.T) {
	for name, c := range map[string]struct {
		versions []fields.Fields
		undoing  int
	}{
		"a fight beside a heartbeat": {[]fields.Fields{{"x": "1", "at": "1"}, {"x": "2", "at": "2"}, {"x": "1", "at": "3"}, {"x": "2", "at": "4"}}, 2},
		"a field that is removed":    {[]fields.Fields{{}, {"at": "1"}, {}, {"at": "2"}, {}}, 2},
		"two heartbeats":             {[]fields.Fields{{"a": "1", "b": "1"}, {"a": "2", "b": "1"}, {"a": "2", "b": "2"}, {"a": "3", "b": "2"}}, 0},
		"a rival that is not seen":   {[]fields.Fields{{"x": "1"}, {"x": "1"}, {"x": "1"}}, 2},
	} {
		last, updates := &lastUpdate{replaced: map[string]replacedValue{}}, &history.Updates{}
		for _, version := range c.versions {
			last.take(version, updates)
		}
		if updates.Undoing != c.undoing {
			t.Errorf("%s: %+v", name, updates)
		}
	}
}

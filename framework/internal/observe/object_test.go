package observe

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skewwalk/skewwalk/framework/internal/history"
)

func TestTitlesGrowOnlyWhereTheyWouldCollide(t *testing.T) {
	object := func(group, kind, namespace, name string) *Object {
		return &Object{Ref: history.Ref{Group: group, Kind: kind, Namespace: namespace, Name: name}}
	}
	objects := []*Object{
		object("", "Service", "a", "web"), object("", "Role", "a", "r"), object("", "Role", "b", "r"),
		object("x.io", "Gateway", "a", "g"), object("y.io", "Gateway", "a", "g"),
	}
	AssignTitles(objects)
	var got []string
	for _, o := range objects {
		got = append(got, o.Title)
	}
	if diff := cmp.Diff([]string{"Service/web", "Role/a/r", "Role/b/r", "Gateway.x.io/a/g", "Gateway.y.io/a/g"}, got); diff != "" {
		t.Error(diff)
	}
}

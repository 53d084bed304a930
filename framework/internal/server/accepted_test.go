package server

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyAnAcceptedAndEqualCreateIsShared(t *testing.T) {
	exists := apierrors.NewAlreadyExists(schema.GroupResource{}, "a")
	for name, c := range map[string]struct {
		answer   error
		second   string
		mustSend bool
		sent     int
	}{
		"accepted":           {nil, "a", false, 1},
		"it exists":          {exists, "a", false, 1},
		"refused":            {apierrors.NewBadRequest("no"), "a", false, 2},
		"another object":     {nil, "b", false, 2},
		"its warnings count": {nil, "a", true, 2},
	} {
		known, sent := newAccepted(), 0
		for _, value := range []string{"a", c.second} {
			u := &unstructured.Unstructured{Object: map[string]any{"data": value}}
			got, err := known.createOnce(u, c.mustSend, func() (*unstructured.Unstructured, error) { sent++; return u, c.answer })
			if !errors.Is(err, c.answer) || got.Object["data"] != value {
				t.Errorf("%s: %v, %v", name, got, err)
			}
			got.Object["data"] = "changed by its caller"
		}
		if sent != c.sent {
			t.Errorf("%s: sent %d times", name, sent)
		}
	}
}

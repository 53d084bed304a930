package server

import (
	"cmp"
	"crypto/sha256"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/skewwalk/skewwalk/framework/internal/history"
)

// accepted is what a server has accepted in its stage, so that checks which need the same request share it.
// A refusal is never kept: each check gets its own.
type accepted struct {
	mu      sync.Mutex
	creates map[[sha256.Size]byte]createAnswer
	updates map[history.Ref]bool
}

func newAccepted() *accepted {
	return &accepted{creates: map[[sha256.Size]byte]createAnswer{}, updates: map[history.Ref]bool{}}
}

// createAnswer is the object, or else "already exists", which a server looks at last.
type createAnswer struct {
	// created is JSON, which takes a fraction of the memory of its maps.
	created []byte
	err     error
}

// createOnce calls send unless the same object was accepted before. mustSend is for a request whose warnings count.
func (a *accepted) createOnce(
	u *unstructured.Unstructured, mustSend bool, send func() (*unstructured.Unstructured, error),
) (*unstructured.Unstructured, error) {
	text, err := json.Marshal(u.Object)
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(text)
	a.mu.Lock()
	answer, known := a.creates[key]
	a.mu.Unlock()
	if known && !mustSend {
		var created *unstructured.Unstructured
		if answer.created != nil {
			created = &unstructured.Unstructured{}
			err = json.Unmarshal(answer.created, &created.Object)
		}
		return created, cmp.Or(answer.err, err)
	}
	created, err := send()
	if answer = (createAnswer{err: err}); created != nil {
		answer.created, _ = json.Marshal(created.Object) // It has come from JSON.
	}
	if err == nil || apierrors.IsAlreadyExists(err) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.creates[key] = answer
	}
	return created, err
}

func (a *accepted) noteUpdate(ref history.Ref) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.updates[ref] = true
}

func (a *accepted) hasUpdate(ref history.Ref) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.updates[ref]
}

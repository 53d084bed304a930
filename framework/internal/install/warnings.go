package install

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/skewwalk/skewwalk/internal/textutil"
)

type subjectKey struct{}

// About marks a request, so that the server's warnings name its object.
func About(ctx context.Context, o *Object) context.Context {
	return context.WithValue(ctx, subjectKey{}, o)
}

// Warnings holds the server's warnings during one stage, with their objects.
type Warnings struct {
	mu       sync.Mutex
	subjects map[string][]*Object
}

// HandleWarningHeaderWithContext is called by the client for each warning.
func (l *Warnings) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	o, known := ctx.Value(subjectKey{}).(*Object)
	if !known || o.Manifest == nil { // Copies repeat their originals' warnings.
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.subjects == nil {
		l.subjects = map[string][]*Object{}
	}
	l.subjects[text] = append(l.subjects[text], o)
}

// Take returns each warning once, with the objects that caused it.
func (l *Warnings) Take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var lines []string
	for _, text := range slices.Sorted(maps.Keys(l.subjects)) {
		var titles []string
		for _, o := range l.subjects[text] {
			titles = append(titles, o.Title)
		}
		slices.Sort(titles)
		titles = textutil.FirstFew(slices.Compact(titles), 5)
		lines = append(lines, fmt.Sprintf("%s: %s", strings.Join(titles, ", "), text))
	}
	l.subjects = nil
	return lines
}

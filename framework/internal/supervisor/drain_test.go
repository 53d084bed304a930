package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// evictions plays a server that takes 100 ms over each request.
type evictions struct {
	// refused is a pod whose budget allows no eviction.
	refused string

	mu                  sync.Mutex
	open, most, evicted int
	groups              []int
}

func (e *evictions) evict(_ context.Context, pod corev1.Pod) error {
	e.mu.Lock()
	e.open++
	e.most = max(e.most, e.open)
	e.mu.Unlock()
	<-time.After(100 * time.Millisecond)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open--; pod.Name == e.refused {
		return errors.New("its budget allows none")
	}
	e.evicted++
	return nil
}

func (e *evictions) drain(ctx context.Context, count int) error {
	pods := make([]corev1.Pod, count)
	for n := range pods {
		pods[n].Name = fmt.Sprint("pod-", n)
	}
	return evictInGroups(ctx, pods, 20*time.Second, e.evict, func(_ context.Context, gone []corev1.Pod) error {
		e.groups = append(e.groups, len(gone))
		return nil
	})
}

func TestOnlyANodeWithMorePodsThanUsualIsDrainedOneAtATime(t *testing.T) {
	for _, c := range []struct {
		pods, atOnce int
		groups       []int
	}{{0, 0, nil}, {110, 110, []int{110}}, {111, 1, []int{110, 1}}, {300, 1, []int{110, 110, 80}}} {
		synctest.Test(t, func(t *testing.T) {
			var server evictions
			err := server.drain(t.Context(), c.pods)
			if err != nil || server.evicted != c.pods || server.most != c.atOnce || !slices.Equal(server.groups, c.groups) {
				t.Errorf("%+v: %v; evicted %d, %d at once, in groups of %v", c, err, server.evicted, server.most, server.groups)
			}
		})
	}
}

func TestARefusedEvictionHoldsUpNoOtherOfItsGroupAndKeepsItsReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := evictions{refused: "pod-0"}
		err := server.drain(t.Context(), 300)
		if !strings.Contains(fmt.Sprint(err), "gave up after 20s: its budget allows none") || server.evicted != 109 {
			t.Errorf("%v; evicted %d", err, server.evicted)
		}
	})
}

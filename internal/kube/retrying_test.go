package kube

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestRequestsAreRepeatedOnlyWhileTheServerIsNotReady(t *testing.T) {
	for name, c := range map[string]struct {
		unreadyChecks int32
		fail          func(http.ResponseWriter)
		wantRequests  int32
	}{
		"a starting server's 403": {3, func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) }, 2},
		"a dying server":          {3, func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, 2},
		"a ready server's 500":    {0, func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) }, 1},
		"a ready server's reset":  {0, func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, 1},
	} {
		var checks, requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/readyz" && checks.Add(1) <= c.unreadyChecks:
				w.WriteHeader(http.StatusInternalServerError)
			case r.URL.Path == "/readyz":
			case requests.Add(1) == 1:
				c.fail(w)
			default:
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write([]byte(`{"apiVersion":"v1","kind":"ConfigMap"}`))
			}
		}))
		clients, err := ForConfig(&rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		_, err = clients.Typed.CoreV1().ConfigMaps("a").Create(t.Context(), &corev1.ConfigMap{}, metav1.CreateOptions{})
		if server.Close(); requests.Load() != c.wantRequests || IsServerFault(err) != (c.wantRequests == 1) || (err == nil) != (c.wantRequests == 2) {
			t.Errorf("%s: %d requests, error %v", name, requests.Load(), err)
		}
	}
}

func TestNoRequestWaitsForTheServerOnceTheRunHasEnded(t *testing.T) {
	ended := make(chan struct{})
	var checks atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/readyz" && checks.Add(1) == 3 {
			close(ended)
		}
		if checks.Load() < 10 { // A request that went on waiting would succeed.
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	clients, err := newClients(&rest.Config{Host: server.URL}, ended)
	if err != nil {
		t.Fatal(err)
	}
	remove := func() error {
		return clients.Typed.CoreV1().Pods("a").Delete(t.Context(), "copy", metav1.DeleteOptions{})
	}
	if err := remove(); err == nil || checks.Load() != 4 {
		t.Errorf("after %d checks of readiness: %v", checks.Load(), err)
	}
	checks.Store(10)
	if err := remove(); err != nil {
		t.Errorf("a server that is ready: %v", err)
	}
}

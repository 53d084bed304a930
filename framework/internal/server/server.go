// Package server is one API server during one stage, for objects of any kind and release.
package server

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Server asks for each group's discovery separately, so that a broken aggregated API hides nothing else.
type Server struct {
	// Clients is for what knows its kinds. Their requests are not repeated for a webhook that is starting.
	Clients *kube.Clients
	dynamic dynamic.Interface
	version skew.Version
	log     *history.Log
	// starting tells the errors that the step explains. It is nil if there are none.
	starting func(error) bool

	accepted    *accepted
	discoveryMu sync.Mutex
	served      map[schema.GroupVersion][]metav1.APIResource

	mu sync.Mutex
	// webhooksDue is when the waiting of all requests of a stage ends, once it has begun.
	webhooksDue time.Time
	warned      map[history.Warning]bool
	events      map[string]eventList
}

// Connect returns a server as it is after a step. Once ended is closed, no request waits for it. Its warnings go to log.
func Connect(kubeconfig string, version skew.Version, step skew.Step, log *history.Log, ended <-chan struct{}) (*Server, error) {
	clients, err := kube.ConnectUntil(kubeconfig, ended)
	if err != nil {
		return nil, err
	}
	s := &Server{
		Clients: clients, version: version, log: log, starting: webhooksStartingAfter(step), accepted: newAccepted(),
		served: map[schema.GroupVersion][]metav1.APIResource{}, warned: map[history.Warning]bool{}, events: map[string]eventList{},
	}
	config := rest.CopyConfig(clients.Config)
	config.WarningHandler, config.WarningHandlerWithContext = nil, s
	s.dynamic, err = dynamic.NewForConfig(config)
	return s, err
}

// Release is the version that the server acts as.
func (s *Server) Release() skew.Version { return s.version }

type subjectKey struct{}

// about marks a request, so that the server's warnings name its object. Copies, which are nil, repeat their originals' warnings.
func about(ctx context.Context, o *observe.Object) context.Context {
	return context.WithValue(ctx, subjectKey{}, o)
}

// HandleWarningHeaderWithContext is called by the client for each warning.
func (s *Server) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	o, _ := ctx.Value(subjectKey{}).(*observe.Object)
	if o == nil || o.Manifest == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if warning := (history.Warning{Object: o.Ref, Text: text}); !s.warned[warning] {
		s.warned[warning] = true
		s.log.Record(history.Event{Warning: &warning})
	}
}

// WebhookStartLimit is how long a webhook that has just started may stay
// unreachable, while its Service's endpoints spread to the nodes.
const WebhookStartLimit = 20 * time.Second

func webhooksStartingAfter(step skew.Step) func(error) bool {
	switch {
	case step.Kind == skew.StepBaseline || step.Entry != "":
		return refusal.WebhookIsStarting
	case len(step.Changes) > 0 && step.Drain, slices.ContainsFunc(step.Changes, skew.Change.RestartsContainers):
		return refusal.WebhookIsMoving
	}
	return nil
}

// Send is the one exception to never repeating what a ready server has refused. It repeats a
// request only after a step that started a webhook or moved its pods, and while that is starting.
func (s *Server) Send(ctx context.Context, request func() error) error {
	return await.Until(ctx, func(context.Context) error {
		err := request()
		if err == nil || s.starting == nil || !s.starting(err) {
			return await.Final(err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.webhooksDue.IsZero() {
			s.webhooksDue = time.Now().Add(WebhookStartLimit)
		}
		if time.Now().After(s.webhooksDue) {
			return await.Final(err)
		}
		return err
	})
}

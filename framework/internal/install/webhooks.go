package install

import (
	"context"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
)

// webhookStartLimit is how long a webhook that has just started may stay
// unreachable, while its Service's endpoints spread to the nodes.
const webhookStartLimit = 20 * time.Second

// What a webhook that is not up yet causes, as opposed to any answer of its own.
const unreachableWebhook = `(connection refused|no route to host|no endpoints available|i/o timeout|context deadline exceeded`

var (
	// A new webhook may also still lack its certificate.
	installedWebhook = regexp.MustCompile(`(failed calling webhook|conversion webhook for).*` + unreachableWebhook + `|x509: |not found)`)
	movedWebhook     = regexp.MustCompile(`failed calling webhook.*\.svc:.*` + unreachableWebhook + `)`)
)

// webhookWait is the one exception to never repeating what a ready server has
// refused. It applies only after a step that started the webhook or moved its pods.
type webhookWait struct {
	// starting matches the errors that the step explains. It is nil if there are none.
	starting *regexp.Regexp
	// due is when the waiting of all requests of a stage ends, once it has begun.
	due time.Time
}

func webhookWaitAfter(step skew.Step) webhookWait {
	switch {
	case step.Kind == skew.StepBaseline || step.Entry != "":
		return webhookWait{starting: installedWebhook}
	case step.Kind == skew.StepKubelet && (step.Drain || slices.ContainsFunc(step.Changes, skew.Change.RestartsContainers)):
		return webhookWait{starting: movedWebhook}
	}
	return webhookWait{}
}

// Write sends a request, and repeats it only while a webhook is starting.
func (s *Server) Write(ctx context.Context, request func() (*unstructured.Unstructured, error)) (written *unstructured.Unstructured, err error) {
	err = await.Until(ctx, func(context.Context) error {
		written, err = request()
		if err == nil || s.webhooks.starting == nil || !s.webhooks.starting.MatchString(err.Error()) {
			return await.Final(err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.webhooks.due.IsZero() {
			s.webhooks.due = time.Now().Add(webhookStartLimit)
		}
		if time.Now().After(s.webhooks.due) {
			return await.Final(err)
		}
		return err
	})
	return written, err
}

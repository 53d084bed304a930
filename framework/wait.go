package framework

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/onsi/ginkgo/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/klient/decoder"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"

	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// Timeout is how long Await waits on this cluster.
func (f *Framework) Timeout() time.Duration {
	if f.Has(Kubelets) {
		return 3 * time.Minute
	}
	return time.Minute
}

// Await repeats check until it returns nil: when something that it read through
// Client changes, and at least once a second. At the Timeout it fails the spec with
// what was expected and check's last error. A fault of a ready API server, or
// an error wrapped with Final, fails it at once.
func (f *Framework) Await(ctx context.Context, expected string, check func(context.Context) error) {
	ginkgo.GinkgoHelper()
	f.AwaitWithin(ctx, f.Timeout(), expected, check)
}

// AwaitWithin is Await with a limit of its own.
func (f *Framework) AwaitWithin(ctx context.Context, limit time.Duration, expected string, check func(context.Context) error) {
	ginkgo.GinkgoHelper()
	ctx, cancel := await.Limit(ctx, limit)
	defer cancel()
	err := kube.UntilWatched(ctx, func(ctx context.Context) error {
		err := check(ctx)
		if kube.IsServerFault(err) {
			return Final(err)
		}
		return err
	})
	if err != nil {
		ginkgo.Fail(fmt.Sprintf("Expected %s; %v", expected, err))
	}
}

// Final marks an error after which Await should stop waiting.
func Final(err error) error { return await.Final(err) }

// AwaitGone waits until each object no longer exists.
func (f *Framework) AwaitGone(ctx context.Context, objects ...client.Object) {
	ginkgo.GinkgoHelper()
	for _, object := range objects {
		f.Await(ctx, fmt.Sprintf("%T %s to be gone", object, object.GetName()), func(ctx context.Context) error {
			live := object.DeepCopyObject().(client.Object)
			switch err := f.Client.Get(ctx, client.ObjectKeyFromObject(object), live); {
			case apierrors.IsNotFound(err):
				return nil
			case err != nil:
				return err
			}
			return fmt.Errorf("it exists, with the finalizers %v", live.GetFinalizers())
		})
	}
}

// AwaitCondition is Await for a condition of e2e-framework's klient/wait/conditions.
// Unlike wait.For, it checks at once, and an object that does not exist yet does
// not end the wait.
func (f *Framework) AwaitCondition(ctx context.Context, expected string, condition wait.ConditionWithContextFunc) {
	ginkgo.GinkgoHelper()
	f.Await(ctx, expected, func(ctx context.Context) error {
		met, err := condition(ctx)
		if err == nil && !met {
			return errors.New("the condition is not met")
		}
		return err
	})
}

// Resources returns an e2e-framework client of the caller's own, set to the
// spec's namespace.
func (f *Framework) Resources() *resources.Resources {
	ginkgo.GinkgoHelper()
	r, err := resources.New(f.Config)
	must(err)
	return r.WithNamespace(f.Namespace)
}

// CreateFrom decodes YAML or JSON with e2e-framework's decoder and creates each
// object as Create does.
func (f *Framework) CreateFrom(ctx context.Context, manifest io.Reader, options ...decoder.DecodeOption) []client.Object {
	ginkgo.GinkgoHelper()
	decoded, err := decoder.DecodeAll(ctx, manifest, options...)
	must(err)
	var objects []client.Object
	for _, object := range decoded {
		objects = append(objects, object)
	}
	f.Create(ctx, objects...)
	return objects
}

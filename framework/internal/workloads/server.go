package workloads

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// webhookGrace is how long a webhook whose pods are ready may stay unreachable,
// while its Service's endpoints spread to the nodes.
const webhookGrace = 20 * time.Second

var errNotServed = errors.New("is not served")

// server is one API server during one stage. It asks for each group's discovery
// separately, so that a broken aggregated API hides nothing else.
type server struct {
	*kube.Clients
	dynamic dynamic.Interface
	version skew.Version

	mu     sync.Mutex
	served map[schema.GroupVersion][]metav1.APIResource
	// webhooksDue is when waiting for webhooks ends, once it has begun.
	webhooksDue time.Time
}

func connect(kubeconfig string, version skew.Version, warnings rest.WarningHandlerWithContext) (*server, error) {
	clients, err := kube.Connect(kubeconfig)
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(clients.Config)
	config.WarningHandler, config.WarningHandlerWithContext = nil, warnings
	s := &server{Clients: clients, version: version, served: map[schema.GroupVersion][]metav1.APIResource{}}
	s.dynamic, err = dynamic.NewForConfig(config)
	return s, err
}

func (s *server) lookUp(kind schema.GroupVersionKind) (metav1.APIResource, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fresh := range []bool{false, true} {
		if fresh { // A CRD may have been added since.
			list, err := s.Typed.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
			if apierrors.IsNotFound(err) {
				break
			} else if err != nil {
				return metav1.APIResource{}, fmt.Errorf("discovering %s: %w", kind.GroupVersion(), err)
			}
			s.served[kind.GroupVersion()] = list.APIResources
		}
		for _, resource := range s.served[kind.GroupVersion()] {
			if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
				return resource, nil
			}
		}
	}
	return metav1.APIResource{}, fmt.Errorf("%s %s %w by kube-apiserver %s", kind.GroupVersion(), kind.Kind, errNotServed, s.version)
}

func (s *server) resource(kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	resource, err := s.lookUp(kind)
	if err != nil {
		return nil, err
	}
	all := s.dynamic.Resource(kind.GroupVersion().WithResource(resource.Name))
	if resource.Namespaced {
		return all.Namespace(namespace), nil
	}
	return all, nil
}

// anyVersion reaches an object in the manifest's version or, since a stored
// object outlives its API version, in any other.
func (s *server) anyVersion(o *object) (dynamic.ResourceInterface, error) {
	resource, notServed := s.resource(o.gvk(), o.Namespace)
	if !errors.Is(notServed, errNotServed) {
		return resource, notServed
	}
	groups, err := s.Typed.Discovery().ServerGroups()
	if err != nil {
		return nil, err
	}
	for _, group := range groups.Groups {
		// Ingress is the one kind that changed its group within the releases we run.
		if group.Name != o.Group && (o.Group != "extensions" || group.Name != "networking.k8s.io") {
			continue
		}
		for _, version := range group.Versions {
			if resource, err := s.resource(schema.FromAPIVersionAndKind(version.GroupVersion, o.Kind), o.Namespace); err == nil {
				return resource, nil
			}
		}
	}
	return nil, notServed
}

func (s *server) get(ctx context.Context, o *object) (*unstructured.Unstructured, error) {
	resource, err := s.anyVersion(o)
	if err != nil {
		return nil, err
	}
	return resource.Get(ctx, o.Name, metav1.GetOptions{})
}

type writeMode bool

const (
	forReal writeMode = false
	dryRun  writeMode = true
)

func (m writeMode) option() []string {
	if m == dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// create refuses unknown fields as kubectl does, except for Helm, which lets them by.
func (s *server) create(ctx context.Context, o *object, content *unstructured.Unstructured, mode writeMode) (*unstructured.Unstructured, error) {
	resource, err := s.resource(o.gvk(), o.Namespace)
	if err != nil {
		return nil, err
	}
	options := metav1.CreateOptions{DryRun: mode.option(), FieldValidation: metav1.FieldValidationStrict}
	if o.fromHelm {
		options.FieldValidation = metav1.FieldValidationWarn
	}
	return s.write(ctx, func() (*unstructured.Unstructured, error) { return resource.Create(about(ctx, o), content, options) })
}

// apply is "kubectl apply" of the object's manifest, where previous was applied last.
func (s *server) apply(ctx context.Context, o *object, previous *unstructured.Unstructured, mode writeMode) (*unstructured.Unstructured, error) {
	resource, err := s.resource(o.gvk(), o.Namespace)
	if err != nil {
		return nil, err
	}
	live, err := resource.Get(ctx, o.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return s.create(ctx, o, o.manifest, mode)
	} else if err != nil {
		return nil, err
	}
	kind, patch, err := threeWayPatch(previous, o.manifest, live)
	if err != nil {
		return nil, fmt.Errorf("computing the patch: %w", err)
	}
	return s.write(ctx, func() (*unstructured.Unstructured, error) {
		return resource.Patch(about(ctx, o), o.Name, kind, patch, metav1.PatchOptions{DryRun: mode.option()})
	})
}

func threeWayPatch(previous, wanted, live *unstructured.Unstructured) (types.PatchType, []byte, error) {
	previous = previous.DeepCopy()
	previous.SetAPIVersion(wanted.GetAPIVersion())
	var documents [3][]byte
	for n, u := range []*unstructured.Unstructured{previous, wanted, live} {
		var err error
		if documents[n], err = json.Marshal(u.Object); err != nil {
			return "", nil, err
		}
	}
	// The client's types may lack an old release's fields, which a merge patch does not need.
	if typed, err := scheme.Scheme.New(wanted.GroupVersionKind()); err == nil {
		if meta, err := strategicpatch.NewPatchMetaFromStruct(typed); err == nil {
			if patch, err := strategicpatch.CreateThreeWayMergePatch(documents[0], documents[1], documents[2], meta, true); err == nil {
				return types.StrategicMergePatchType, patch, nil
			}
		}
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(documents[0], documents[1], documents[2])
	return types.MergePatchType, patch, err
}

// write repeats a request only while a webhook cannot be reached, and all
// requests of a stage share one period of grace.
func (s *server) write(ctx context.Context, request func() (*unstructured.Unstructured, error)) (written *unstructured.Unstructured, err error) {
	err = await.Until(ctx, func(context.Context) error {
		written, err = request()
		if err == nil || !strings.Contains(err.Error(), "failed calling webhook") {
			return await.Final(err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.webhooksDue.IsZero() {
			s.webhooksDue = time.Now().Add(webhookGrace)
		}
		if time.Now().After(s.webhooksDue) {
			return await.Final(err)
		}
		return err
	})
	return written, err
}

package framework

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// namespaceLabel holds a namespace's own name, which releases before 1.21 do not label.
const namespaceLabel = "skewwalk.local/namespace"

// Framework is a spec's view of the cluster. Its fields are set afresh before
// each spec. Its clients wait while the API server is not ready, and return a
// ready server's errors as they are. They use client-go's global scheme.
type Framework struct {
	Stage Stage
	// Namespace is the spec's own. A survival spec keeps it for the whole walk.
	Namespace string
	Client    client.WithWatch
	Typed     kubernetes.Interface
	Config    *rest.Config

	supervisor *control.Client
	clients    *kube.Clients
	status     control.Status
	// lasting is set in a survival spec, whose objects outlive the stage.
	lasting     bool
	noNamespace bool
	emptied     []client.Object
	mu          sync.Mutex
	namespaces  []string
}

// New returns a Framework for the specs of the container that calls it.
func New() *Framework {
	f := &Framework{}
	ginkgo.BeforeEach(f.begin)
	ginkgo.JustAfterEach(f.explainFailure)
	return f
}

// NewWithoutNamespace is New for specs that work elsewhere: Namespace stays empty
// in a stage spec. Removing a namespace costs the API server a hundred requests.
func NewWithoutNamespace() *Framework {
	f := New()
	f.noNamespace = true
	return f
}

// NewEmptying is New for specs that use many namespaces. On a cluster that ends
// with the walk, each namespace stays and only loses its objects of the given
// kinds, in order. Name every kind that runs pods or could affect a later spec.
func NewEmptying(kinds ...client.Object) *Framework {
	f := New()
	f.emptied = kinds
	return f
}

func (f *Framework) begin(ctx ginkgo.SpecContext) {
	f.namespaces, f.Namespace = nil, ""
	must(f.connect(ctx))
	labels := ginkgo.CurrentSpecReport().Labels()
	for _, label := range labels {
		if reason := f.unmet(label); reason != "" {
			ginkgo.AddReportEntry(control.UnmetLabel, ginkgo.ReportEntryVisibilityNever)
			ginkgo.Skip(reason)
		}
	}
	if f.lasting = slices.Contains(labels, survivalLabel); !f.lasting && !f.noNamespace {
		f.Namespace = f.NewNamespace(ctx)
	}
}

func (f *Framework) connect(ctx context.Context) (err error) {
	if f.supervisor == nil {
		f.supervisor = control.Dial(os.Getenv(control.EnvSocket))
	}
	if f.status, err = control.GetStatus.Do(ctx, f.supervisor, control.None{}); err != nil {
		return err
	}
	f.Stage = Stage{ID: f.status.StageID, Step: f.status.Step, Next: f.status.Next, Versions: f.status.State()}
	if f.clients == nil {
		log.SetLogger(logr.Discard())
		kubeconfig := f.status.Kubeconfig
		for _, server := range f.status.APIServers {
			// The balancer might keep a whole suite away from the server that has just changed.
			if server.Node == f.status.Step.Node && f.Stage.Changed(skew.APIServer) && server.Node != "" {
				kubeconfig = server.Kubeconfig
			}
		}
		if f.clients, err = kube.Connect(kubeconfig); err != nil {
			return err
		}
		f.clients.LoneServer = f.status.Managed && len(f.status.APIServers) == 1
	}
	f.Client, f.Typed, f.Config = kube.Watchable(f.clients.WithWatch), f.clients.Typed, f.clients.Config
	return nil
}

// NewNamespace creates a further namespace that lasts as long as the spec's own.
func (f *Framework) NewNamespace(ctx context.Context) string {
	ginkgo.GinkgoHelper()
	name := "skewwalk-" + rand.String(8)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{kube.RunLabel: f.status.RunID, namespaceLabel: name},
	}}
	f.mu.Lock()
	f.namespaces = append(f.namespaces, name)
	f.mu.Unlock()
	f.clearAfterSpec(namespace)
	if err := f.clients.CreateNamespace(ctx, namespace); err != nil {
		ginkgo.Fail(fmt.Sprintf("creating the spec's namespace: %v", err))
	}
	return name
}

// Create creates objects or fails the spec. A namespaced object without a
// namespace goes into the spec's. All are removed after a stage spec, and after
// the walk for a survival spec.
func (f *Framework) Create(ctx context.Context, objects ...client.Object) {
	ginkgo.GinkgoHelper()
	for _, object := range objects {
		namespaced, err := f.Client.IsObjectNamespaced(object)
		must(err)
		if namespaced && object.GetNamespace() == "" {
			object.SetNamespace(f.Namespace)
		}
		kube.SetLabel(object, kube.RunLabel, f.status.RunID)
		if err := f.Client.Create(ctx, object); err != nil {
			ginkgo.Fail(fmt.Sprintf("creating %T %s: %v", object, object.GetName(), err))
		}
		if !slices.Contains(f.namespaces, object.GetNamespace()) {
			uid := object.GetUID() // Someone else's object may have the name by then.
			f.deleteAfterSpec(object, client.Preconditions{UID: &uid})
		}
	}
}

// EnsureCRD creates a definition unless it exists, and waits until it is served.
// It stays for the rest of the walk, so that specs and stages can share it.
func (f *Framework) EnsureCRD(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) {
	ginkgo.GinkgoHelper()
	err := f.Client.Get(ctx, client.ObjectKeyFromObject(crd), &apiextensionsv1.CustomResourceDefinition{})
	if apierrors.IsNotFound(err) {
		crd = crd.DeepCopy()
		kube.SetLabel(crd, kube.RunLabel, f.status.RunID)
		err = f.clients.InstallCRDs(ctx, crd)
	} else if err == nil {
		err = f.clients.AwaitCRD(ctx, crd.Name)
	}
	must(err)
}

func (f *Framework) clearAfterSpec(namespace *corev1.Namespace) {
	if f.lasting || len(f.emptied) == 0 || !f.status.Managed {
		f.deleteAfterSpec(namespace)
		return
	}
	ginkgo.DeferCleanup(func(ctx ginkgo.SpecContext) {
		for _, kind := range f.emptied {
			must(f.Client.DeleteAllOf(ctx, kind, client.InNamespace(namespace.Name)))
		}
	})
}

// deleteAfterSpec does not wait for the object to go: a namespace takes seconds.
func (f *Framework) deleteAfterSpec(object client.Object, options ...client.DeleteOption) {
	if f.lasting {
		return
	}
	doomed := object.DeepCopyObject().(client.Object)
	ginkgo.DeferCleanup(func(ctx ginkgo.SpecContext) {
		if err := f.Client.Delete(ctx, doomed, options...); !kube.IsGone(err) {
			must(err)
		}
	})
}

// AgentImage returns the image of the agent's release "v1" or "v2". Its default
// command answers HTTP on 8080 with that release. Where the cluster has no such
// image, the spec is skipped.
func (f *Framework) AgentImage(release string) string {
	image, found := f.status.AgentImages[release]
	if !found {
		ginkgo.Skip("needs the agent's image; name one that the cluster can pull with --agent-image")
	}
	return image
}

func must(err error) {
	ginkgo.GinkgoHelper()
	if err != nil {
		ginkgo.Fail(err.Error())
	}
}

// This is skewwalk with a suite of one's own. Build it with
// "go build ./examples/own-suite", and use it as you would skewwalk.
package main

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/framework/cli"
)

type allocation struct{ Address string }

var services = framework.Suite{Name: "services", Specs: func() {
	Describe("A Service", func() {
		f := framework.New()
		create := func(ctx context.Context) *corev1.Service {
			service := &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Name: "web"},
				Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
			}
			f.Create(ctx, service)
			return service
		}

		// A stage spec starts from nothing at every stage.
		It("gets an address", func(ctx SpecContext) {
			Expect(create(ctx).Spec.ClusterIP).NotTo(BeEmpty())
		})

		// A survival spec is set up once, and verified at every stage.
		framework.Survives(f, "keeps its address", framework.Survival[allocation]{
			Setup: func(ctx context.Context, state *allocation) { state.Address = create(ctx).Spec.ClusterIP },
			Verify: func(ctx context.Context, state *allocation) {
				var service corev1.Service
				Expect(f.Client.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: "web"}, &service)).To(Succeed())
				Expect(service.Spec.ClusterIP).To(Equal(state.Address))
			},
		})
	})
}}

func main() { cli.Main(services) }

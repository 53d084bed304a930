// Package broker checks a template service broker from outside, through the Open
// Service Broker API and the Kubernetes API.
package broker

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	routev1 "github.com/openshift/api/route/v1"
	templatev1 "github.com/openshift/api/template/v1"
	appsv1 "k8s.io/api/apps/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/internal/addon"
)

const addonName = "broker"

// Suite is the broker suite.
var Suite = framework.Suite{Name: "broker", Specs: func() {
	utilruntime.Must(templatev1.Install(scheme.Scheme))
	utilruntime.Must(routev1.Install(scheme.Scheme))

	Describe("The template broker", framework.NeedsAddon(addonName), func() {
		survivalSpec(&platform{Framework: framework.New()})
	})
	Describe("The template broker", framework.NeedsAddon(addonName), Label(addon.LabelOwnTemplates), func() {
		p := &platform{Framework: framework.New()}
		for _, own := range ownTemplates() {
			ownTemplateSpecs(p, own)
		}
	})
	// Removing a spec's namespace is costly, so each covers a subject, not one request.
	Describe("The template broker", framework.NeedsAddon(addonName), framework.DependsOn(skew.APIServer), func() {
		p := &platform{Framework: framework.NewEmptying(&templatev1.Template{}, &appsv1.Deployment{})}
		BeforeEach(func(ctx context.Context) {
			p.grantRights(ctx)
			p.connect(ctx)
			DeferCleanup(p.removeInstances)
		})
		lifecycleSpecs(p)
		protocolSpecs(p)
		routeSpec(p)
		burstSpec(p)
		restartSpec(p)
	})
}}

// Package operators checks that an Operator Lifecycle Manager installs, refuses
// and upgrades operators as upstream's does.
package operators

import (
	. "github.com/onsi/ginkgo/v2"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

// A cluster-wide operator conflicts with every other provider of its API, so
// whatever can run at the same time as one has an API of its own.
const (
	// widgets are provided only to namespaces of the spec's own.
	widgets olm.API = "Widget"
	// gadgets are provided cluster-wide, by one spec after another.
	gadgets olm.API = "Gadget"
	// heirlooms and relics each belong to one survival spec.
	heirlooms olm.API = "Heirloom"
	relics    olm.API = "Relic"
)

// Suite is the operators suite.
var Suite = framework.Suite{Name: "operators", Specs: func() {
	olm.AddTypes()
	Describe("OLM", framework.DependsOn(skew.APIServer), framework.NeedsAddon(olm.Addon), func() {
		f := framework.NewEmptying(&v1alpha1.Subscription{}, &v1alpha1.CatalogSource{},
			&v1alpha1.ClusterServiceVersion{}, &operatorsv1.OperatorGroup{}, &appsv1.Deployment{})
		namespacedSpecs(f)
		Describe("with a cluster-wide OperatorGroup", Ordered, ContinueOnFailure, func() { clusterWideSpecs(f) })
		subscriptionSpecs(f)
		survivalSpecs(f)
	})
}}

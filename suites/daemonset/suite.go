// Package daemonset checks that DaemonSets are placed, rolled out and left alone
// as they should be, in every mixed-version state.
package daemonset

import (
	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
)

// Suite is the daemonset suite.
var Suite = framework.Suite{Name: "daemonset", Specs: func() {
	Describe("A DaemonSet", framework.DependsOn(skew.ControllerManager), framework.Conformance, func() {
		f := framework.NewEmptying(&appsv1.DaemonSet{}, &corev1.Pod{})
		placementSpecs(f)
		rolloutSpecs(f)
		survivalSpecs(f)
		recreationSpec(f)
	})
}}

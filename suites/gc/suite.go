// Package gc checks the garbage collector with built-in kinds only, so that it
// needs no add-on and runs on any release.
package gc

import (
	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
)

// Suite is the gc suite.
var Suite = framework.Suite{Name: "gc", Specs: func() {
	Describe("The garbage collector", framework.DependsOn(skew.ControllerManager), func() {
		c := collector{framework.NewEmptying(&corev1.ConfigMap{})}
		deletionSpecs(c)
		restartSpec(c)
		crossNamespaceSpec(c)
	})
}}

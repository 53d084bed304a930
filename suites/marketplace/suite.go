// Package marketplace checks that a marketplace operator manages its default
// catalog sources, and leaves everybody else's alone.
package marketplace

import (
	. "github.com/onsi/ginkgo/v2"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/suites/internal/olm"
)

const addon = "marketplace"

// Suite is the marketplace suite.
var Suite = framework.Suite{Name: "marketplace", Specs: func() {
	olm.AddTypes()
	// Every spec changes the cluster's one OperatorHub, so all are disruptive and no two run at once.
	Describe("The marketplace operator", framework.DependsOn(skew.APIServer), framework.NeedsAddon(addon), framework.Disruptive, framework.Conformance, func() {
		f := framework.NewWithoutNamespace()
		Describe("", Ordered, ContinueOnFailure, func() {
			survivalSpec(f)
			defaultSpecs(f)
			Describe("with its defaults disabled", func() { restartSpecs(f) })
		})
		Describe("with its defaults disabled", Serial, func() { drainSpec(f) })
	})
}}

// Package framework is what a spec author imports: the current stage, clients
// that ride out API server restarts, a namespace for each spec, survival state,
// add-ons, and restarts and drains. docs/writing-specs.md has a worked example.
package framework

import (
	"os"
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

// Suite is a named set of specs. It is a value, not a package's side effect,
// because Ginkgo has one global tree and each process must define only its own.
type Suite struct {
	// Name is also a label on each of the suite's specs.
	Name string
	// Specs defines the suite with Ginkgo's Describe and It.
	Specs func()
}

// Define adds the suite to Ginkgo's tree.
func (s Suite) Define() {
	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.Describe("", ginkgo.Label(s.Name), s.Specs)
}

// Test runs the suite under "go test" or "ginkgo", against the cluster that
// "skewwalk run --keep" left. Without one it skips.
func (s Suite) Test(t *testing.T) {
	t.Helper()
	if os.Getenv(control.EnvSocket) == "" {
		t.Skipf("needs a kept cluster: run skewwalk with --keep and export the %s that it prints", control.EnvSocket)
	}
	s.Define()
	ginkgo.RunSpecs(t, s.Name)
}

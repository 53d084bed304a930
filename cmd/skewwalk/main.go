// Command skewwalk walks Kubernetes clusters through upgrades.
package main

import (
	"github.com/skewwalk/skewwalk/framework/cli"
	"github.com/skewwalk/skewwalk/suites/broker"
	"github.com/skewwalk/skewwalk/suites/daemonset"
	"github.com/skewwalk/skewwalk/suites/gc"
	"github.com/skewwalk/skewwalk/suites/marketplace"
	"github.com/skewwalk/skewwalk/suites/operators"
)

func main() {
	cli.Main(daemonset.Suite, broker.Suite, gc.Suite, operators.Suite, marketplace.Suite)
}

package gc

import "github.com/skewwalk/skewwalk/framework"

// Suite is the gc suite.
var Suite = framework.Suite{Name: "gc", Specs: func() {}}

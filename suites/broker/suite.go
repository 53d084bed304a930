package broker

import "github.com/skewwalk/skewwalk/framework"

// Suite is the broker suite.
var Suite = framework.Suite{Name: "broker", Specs: func() {}}

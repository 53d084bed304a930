package marketplace

import "github.com/skewwalk/skewwalk/framework"

// Suite is the marketplace suite.
var Suite = framework.Suite{Name: "marketplace", Specs: func() {}}

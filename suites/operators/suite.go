package operators

import "github.com/skewwalk/skewwalk/framework"

// Suite is the operators suite.
var Suite = framework.Suite{Name: "operators", Specs: func() {}}

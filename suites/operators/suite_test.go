package operators

import "testing"

func TestSuite(t *testing.T) { Suite.Test(t) }

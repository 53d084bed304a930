package walk

import (
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

func TestAStageMustRunTheVersionsThatItNames(t *testing.T) {
	topology := skew.Topology{ControlPlanes: 2, Workers: 1}
	planned, observed := topology.At(skew.MustParse("1.34.3")), topology.At(skew.MustParse("1.34.3"))
	if err := checkVersions(observed, planned); err != nil {
		t.Error(err)
	}
	if err := checkVersions(observed[1:], planned); err == nil {
		t.Error("a silent API server was accepted")
	}
	if observed[3].Version = skew.MustParse("1.33.4"); checkVersions(observed, planned) == nil {
		t.Error("an old controller manager was accepted")
	}
}

package objects

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Copies are awaited side by side, and a healthy one's pod must not answer for a broken one.
func TestEachCopyIsJudgedByItsOwnPods(t *testing.T) {
	broken := new(client.ListOptions).ApplyOptions(podsOf("shop", "broken")).AsListOptions()
	healthy := new(client.ListOptions).ApplyOptions(podsOf("shop", "healthy")).AsListOptions()
	if broken.LabelSelector != "skewwalk.local/copy=broken" || healthy.LabelSelector != "skewwalk.local/copy=healthy" {
		t.Errorf("the requests select %q and %q", broken.LabelSelector, healthy.LabelSelector)
	}
}

package framework

import (
	"context"
	"net/http"

	"github.com/onsi/ginkgo/v2"

	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

// Addon is a running add-on at one moment.
type Addon struct {
	Name string
	// Source is "builtin", "exec", "manifest" or "existing".
	Source    string
	Namespace string
	// Release is "v1" or "v2" for a built-in add-on, and empty otherwise.
	Release string
	// Instance changes whenever the program starts anew.
	Instance string
	// Node is empty unless the add-on runs in a pod.
	Node string
	// Absent names the optional parts that this program lacks.
	Absent []string
	// URL and HTTPClient reach an add-on that has an API, across its restarts.
	URL        string
	HTTPClient *http.Client
}

// HasAddon reports whether the run has an add-on that the spec can do without.
func (f *Framework) HasAddon(name string) bool { return f.unmet(control.LabelAddonPrefix+name) == "" }

// Addon waits until the add-on is running and describes it. The spec must
// declare it with NeedsAddon, or ask HasAddon first.
func (f *Framework) Addon(ctx context.Context, name string) Addon {
	ginkgo.GinkgoHelper()
	return describeAddon(control.GetAddon.Do(ctx, f.supervisor, name))
}

// KillAddon deletes the add-on's pod or kills its process, with no grace, and
// returns the new instance once it is ready.
func (f *Framework) KillAddon(ctx context.Context, name string) Addon {
	ginkgo.GinkgoHelper()
	return describeAddon(control.RestartAddon.Do(ctx, f.supervisor, control.AddonRestart{Name: name}))
}

// RestartAddon is KillAddon with SIGTERM and time to shut down.
func (f *Framework) RestartAddon(ctx context.Context, name string) Addon {
	ginkgo.GinkgoHelper()
	return describeAddon(control.RestartAddon.Do(ctx, f.supervisor, control.AddonRestart{Name: name, Graceful: true}))
}

// AddonLog returns the end of the add-on's log.
func (f *Framework) AddonLog(ctx context.Context, name string) string {
	ginkgo.GinkgoHelper()
	log, err := control.GetAddonLog.Do(ctx, f.supervisor, name)
	must(err)
	return log
}

func describeAddon(a control.Addon, err error) Addon {
	ginkgo.GinkgoHelper()
	must(err)
	described := Addon{
		Name: a.Name, Source: string(a.Source), Namespace: a.Namespace, Release: a.Release,
		Instance: a.Instance, Node: a.Node, Absent: a.Absent,
	}
	if a.Address != "" {
		described.URL, described.HTTPClient = a.URL(), a.HTTPClient()
	}
	return described
}

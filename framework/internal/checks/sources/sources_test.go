package sources

import (
	"context"
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/input/bundle"
	"github.com/skewwalk/skewwalk/framework/internal/input/gitops"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/observe/observetest"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

func TestWhatTheNextUpgradeOfAChartMeets(t *testing.T) {
	object := func(text string) *observe.Object { return observe.ObjectOf(observetest.Decode(t, text)) }
	service := object(`{apiVersion: v1, kind: Service, metadata: {name: a}}`)
	rendering := observe.Rendering{
		Objects: []observe.Update{{Rendered: service, Installed: service}, {Rendered: object(`{apiVersion: v1, kind: Secret, metadata: {name: new}}`)}},
		Hooks: []*observe.Object{
			object(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}}`),
			object(`{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}`),
		},
	}
	for name, c := range map[string]struct {
		admit                     func(string, *unstructured.Unstructured) error
		notRendered, notInstalled error
		want                      []string
	}{
		"nothing":                 {},
		"a patch is refused":      {admit: observetest.Refusing("apply", "Service", observetest.ErrDenied), want: []string{"failed shop could be upgraded"}},
		"a new object is refused": {admit: observetest.Refusing("create", "Secret", observetest.ErrDenied), want: []string{"failed shop could be upgraded"}},
		"a hook is refused":       {admit: observetest.Refusing("create", "Job", observetest.ErrDenied), want: []string{"failed shop could create its hooks"}},
		"a test pod is refused":   {admit: observetest.Refusing("create", "Pod", observetest.ErrDenied)},
		"no answer":               {admit: observetest.Refusing("apply", "Service", observetest.ErrTimeout), want: []string{"unchecked shop could be upgraded"}},
		"it does not render":      {notRendered: errors.New("chart requires kubeVersion"), want: []string{"failed shop could be upgraded"}},
		"it was never installed":  {notInstalled: errors.New("no such chart"), want: []string{"unchecked shop could be upgraded"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := observetest.NewWalk(t)
			w.Admit, w.View.Sources = c.admit, []observe.Source{{
				Title: "shop", Chart: "shop-1.0", HelmRelease: "shop", NotInstalled: c.notInstalled,
				Render: func(context.Context) (observe.Rendering, error) { return rendering, c.notRendered },
			}}
			w.Expect(t, Check{}, observetest.APIServer, c.want...)
		})
	}
}

func TestWhatIsUnresolvedIsUncheckedUnlessTheUserExcludedIt(t *testing.T) {
	check := Check{Unresolved: []gitops.Skipped{
		{Subject: "Kustomization a", Reason: "it is suspended"},
		{Subject: "Kustomization b", Reason: "another repository", Cause: refusal.About(refusal.OtherRepository, "r")},
	}}
	observetest.NewWalk(t).Expect(t, check, observetest.Baseline, "unchecked Kustomization/b is resolved")
}

func TestABundleNeedsItsNativeAPIs(t *testing.T) {
	w, b := observetest.NewWalk(t), &bundle.Bundle{}
	b.CSV.Spec.NativeAPIs = []metav1.GroupVersionKind{{Group: "policy", Version: "v1beta1", Kind: "PodSecurityPolicy"}}
	w.View.Sources = []observe.Source{{Title: "Bundle/a", Bundle: b}}
	w.Expect(t, Check{}, observetest.Baseline)
	w.Admit = observetest.Refusing("get", "PodSecurityPolicy", refusal.NotServedError(schema.GroupVersionKind(b.CSV.Spec.NativeAPIs[0]), "1.25.3", ""))
	w.Expect(t, Check{}, observetest.APIServer, "failed Bundle/a supports this release")
}

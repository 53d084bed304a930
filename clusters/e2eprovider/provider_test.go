package e2eprovider_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"

	"github.com/skewwalk/skewwalk/clusters/e2eprovider"
)

func TestAnObjectOutlivesAnUpgradeUnderE2EFramework(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a real control plane")
	}
	provider, config := e2eprovider.Local("1.33.4", "1.34.3"), envconf.New()
	ctx, err := envfuncs.CreateCluster(provider, "example")(context.Background(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, err := envfuncs.DestroyCluster("example")(ctx, config); err != nil {
			t.Error(err)
		}
	})
	created := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kept"}}
	if err := config.Client().Resources().Create(ctx, created); err != nil {
		t.Fatal(err)
	}
	for _, step := range provider.Steps() {
		if err := provider.Cluster().Apply(ctx, step); err != nil {
			t.Fatalf("%s: %v", step, err)
		}
	}
	var found corev1.ConfigMap
	if err := config.Client().Resources().Get(ctx, "kept", "default", &found); err != nil || found.UID != created.UID {
		t.Errorf("after the upgrade: UID %q, error %v; want %q", found.UID, err, created.UID)
	}
	version, err := discovery.NewDiscoveryClientForConfigOrDie(provider.KubernetesRestConfig()).ServerVersion()
	if err != nil || version.GitVersion != "v1.34.3" {
		t.Errorf("the server reports %v, %v; want v1.34.3", version, err)
	}
}

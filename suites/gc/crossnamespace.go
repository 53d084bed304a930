package gc

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skewwalk/skewwalk/framework"
)

// Before 1.20 the collector remembers absent owners by UID alone, so failing to
// find one in the wrong namespace deletes its dependents in the right one.
func crossNamespaceSpec(c collector) {
	It("keeps a dependent whose owner was also named from another namespace (kubernetes#65200)", framework.Regression, func(ctx context.Context) {
		owner := configMap("owner")
		c.Create(ctx, owner)
		toOwner := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}

		By("naming the owner from another namespace, where the collector cannot find it")
		stranger := configMap("stranger", toOwner, missingOwner())
		stranger.Namespace = c.NewNamespace(ctx)
		c.Create(ctx, stranger)
		c.AwaitGone(ctx, stranger)

		By("having the collector judge a dependent in the owner's namespace")
		dependent := configMap("dependent", toOwner, missingOwner())
		c.Create(ctx, dependent)
		c.awaitKept(ctx, dependent)
	})
}

package gc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

const ghostName = "never-existed"

// collector sets the garbage collector tasks and observes what it does.
type collector struct{ *framework.Framework }

// family is a cluster-scoped owner and a namespaced dependent.
type family struct {
	Owner     *rbacv1.ClusterRole
	Dependent *corev1.ConfigMap
}

// newFamily returns once the collector knows the dependent. Before that, it
// could neither orphan it nor wait for it, and would not be at fault.
func (c collector) newFamily(ctx context.Context, finalizers ...string) family {
	GinkgoHelper()
	owner := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: c.Namespace + "-"}}
	c.Create(ctx, owner)
	dependent := configMap(owner.Name, metav1.OwnerReference{
		APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: owner.Name, UID: owner.UID, BlockOwnerDeletion: ptr.To(true),
	}, missingOwner())
	dependent.Finalizers = finalizers
	c.Create(ctx, dependent)
	if len(finalizers) > 0 {
		DeferCleanup(c.dropFinalizers, dependent)
	}
	c.awaitKept(ctx, dependent)
	return family{owner, dependent}
}

func configMap(name string, owners ...metav1.OwnerReference) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: owners}}
}

// missingOwner refers to an owner that never existed. The collector must answer it: it
// removes the reference if the object has a living owner, and the object if not.
func missingOwner() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: ghostName, UID: uuid.NewUUID()}
}

func isGhost(owner metav1.OwnerReference) bool { return owner.Name == ghostName }

// awaitKept waits for the verdict on an object that has one living owner and a missing one.
func (c collector) awaitKept(ctx context.Context, dependent *corev1.ConfigMap) {
	GinkgoHelper()
	c.Await(ctx, fmt.Sprintf("the collector to spare ConfigMap %s, whose owner lives", dependent.Name), func(ctx context.Context) error {
		live, err := c.alive(ctx, dependent)
		switch {
		case err != nil:
			return framework.Final(err)
		case slices.ContainsFunc(live.OwnerReferences, isGhost):
			return errors.New("it has not judged it: the reference to an owner that never existed is still there")
		case len(live.OwnerReferences) != 1:
			return framework.Final(fmt.Errorf("it has the owners %v", live.OwnerReferences))
		}
		return nil
	})
}

// judgeAgain makes the collector decide on a dependent once more, and expects it kept.
func (c collector) judgeAgain(ctx context.Context, dependent *corev1.ConfigMap) {
	GinkgoHelper()
	live, err := c.alive(ctx, dependent)
	if err != nil {
		Fail(fmt.Sprintf("Expected ConfigMap %s, whose owner lives, to exist; %v", dependent.Name, err))
	}
	before := live.DeepCopy()
	live.OwnerReferences = append(live.OwnerReferences, missingOwner())
	Expect(c.Client.Patch(ctx, live, client.MergeFrom(before))).To(Succeed())
	c.awaitKept(ctx, dependent)
}

// awaitTurn returns once the collector has taken up what was queued before the call.
func (c collector) awaitTurn(ctx context.Context) {
	GinkgoHelper()
	canary := configMap("canary", missingOwner())
	c.Create(ctx, canary)
	c.AwaitGone(ctx, canary)
}

// alive reads an object, and fails if it is deleted or being deleted.
func (c collector) alive(ctx context.Context, object *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	var live corev1.ConfigMap
	err := c.Client.Get(ctx, client.ObjectKeyFromObject(object), &live)
	if apierrors.IsNotFound(err) || err == nil && live.DeletionTimestamp != nil {
		return nil, errors.New("it was deleted")
	}
	return &live, err
}

func (c collector) delete(ctx context.Context, owner client.Object, policy metav1.DeletionPropagation) {
	GinkgoHelper()
	Expect(c.Client.Delete(ctx, owner, client.PropagationPolicy(policy))).To(Succeed())
}

func (c collector) dropFinalizers(ctx context.Context, object *corev1.ConfigMap) error {
	free := object.DeepCopy()
	free.Finalizers = nil
	return client.IgnoreNotFound(c.Client.Patch(ctx, free, client.MergeFrom(object)))
}

package broker

import (
	"context"
	"errors"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	routev1 "github.com/openshift/api/route/v1"
	templatev1 "github.com/openshift/api/template/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

// callerAccount is the ServiceAccount, in the spec's namespace, that calls the broker.
const callerAccount = "default"

// platform plays the service catalog: it calls the broker with a token of its
// own, on behalf of a user who has rights in the spec's namespace.
type platform struct {
	*framework.Framework
	broker framework.Addon
	token  string
	// ordered has the instances that the current spec may have caused.
	ordered []instance
}

// instance is an order for a service, and the name of the result.
type instance struct {
	ID, ServiceID, Namespace string
}

func (p *platform) user() string { return p.Namespace + "-developer" }

// grantRights grants the caller and the user their rights.
func (p *platform) grantRights(ctx context.Context) {
	GinkgoHelper()
	name := metav1.ObjectMeta{Name: p.Namespace}
	caller := fmt.Sprintf("system:serviceaccount:%s:%s", p.Namespace, callerAccount)
	p.Create(ctx,
		&rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			{NonResourceURLs: []string{"/brokers/template.openshift.io/*"}, Verbs: []string{"get", "put", "delete"}},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: caller}},
		})
	p.grant(ctx, p.user(), "secrets", "configmaps", "services", "persistentvolumeclaims", "deployments", "routes")
	p.awaitAllowed(ctx, authorizationv1.SubjectAccessReviewSpec{
		User: caller, NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: apiRoot},
	})
}

// grant lets a user order from the templates in the spec's namespace, and have
// the given resources there.
func (p *platform) grant(ctx context.Context, user string, resources ...string) {
	GinkgoHelper()
	name := metav1.ObjectMeta{Name: user}
	p.Create(ctx,
		&rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{templatev1.GroupName}, Resources: []string{"templates", "templateinstances"}, Verbs: []string{"get", "create", "update", "delete"}},
			{APIGroups: []string{"", "apps", routev1.GroupName}, Resources: resources, Verbs: []string{"get", "create"}},
		}},
		&rbacv1.RoleBinding{
			ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: user},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		})
	p.awaitAllowed(ctx, authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
		Namespace: p.Namespace, Verb: "create", Group: templatev1.GroupName, Resource: "templateinstances",
	}})
}

// awaitAllowed asks each API server, as each learns of new rules in its own time.
func (p *platform) awaitAllowed(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec) {
	GinkgoHelper()
	servers := []framework.APIServer{{Client: p.Client}}
	if p.Has(framework.SeveralAPIServers) {
		servers = p.APIServers()
	}
	for _, server := range servers {
		p.Await(ctx, "the rights of "+spec.User+" to take effect", func(ctx context.Context) error {
			review := &authorizationv1.SubjectAccessReview{Spec: spec}
			if err := server.Client.Create(ctx, review); err != nil || review.Status.Allowed {
				return err
			}
			return errors.New("the API server still refuses")
		})
	}
}

func (p *platform) connect(ctx context.Context) {
	GinkgoHelper()
	p.ordered = nil
	p.token = p.Token(ctx, p.Namespace, callerAccount)
	p.reach(p.Addon(ctx, addonName))
}

func (p *platform) reach(broker framework.Addon) {
	p.broker = broker
	DeferCleanup(broker.HTTPClient.CloseIdleConnections)
}

// publish puts a template into the catalog and returns its service's ID.
func (p *platform) publish(ctx context.Context, template *templatev1.Template) string {
	GinkgoHelper()
	p.Create(ctx, template)
	return string(template.UID)
}

// newInstance picks an ID. It sends nothing.
func (p *platform) newInstance(serviceID string) instance {
	i := instance{ID: newID(), ServiceID: serviceID, Namespace: p.Namespace}
	p.ordered = append(p.ordered, i)
	return i
}

func newID() string { return string(uuid.NewUUID()) }

// removeInstances deletes the cluster-scoped owners, which would outlive the namespace.
func (p *platform) removeInstances(ctx context.Context) error {
	var errs []error
	for _, i := range p.ordered {
		errs = append(errs, client.IgnoreNotFound(p.Client.Delete(ctx, i.owner())))
	}
	return errors.Join(errs...)
}

func (i instance) owner() *templatev1.BrokerTemplateInstance {
	return &templatev1.BrokerTemplateInstance{ObjectMeta: metav1.ObjectMeta{Name: i.ID}}
}

// read fills in the object of that name in the spec's namespace.
func (p *platform) read(ctx context.Context, name string, into client.Object) {
	GinkgoHelper()
	if err := p.Client.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: name}, into); err != nil {
		Fail(fmt.Sprintf("reading %T %s: %v", into, name, err))
	}
}

package bundle

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// addRights names each role by its account and not by its release, so that an upgrade changes it in place.
func (r *rendering) addRights() {
	strategy := r.CSV.Spec.InstallStrategy.StrategySpec
	namespaced, clusterWide := map[string][]rbacv1.PolicyRule{}, map[string][]rbacv1.PolicyRule{}
	for _, p := range strategy.ClusterPermissions {
		clusterWide[p.ServiceAccountName] = append(clusterWide[p.ServiceAccountName], p.Rules...)
	}
	for _, p := range strategy.Permissions {
		if namespaced[p.ServiceAccountName] = append(namespaced[p.ServiceAccountName], p.Rules...); r.targets() == nil {
			clusterWide[p.ServiceAccountName] = append(clusterWide[p.ServiceAccountName], p.Rules...)
		}
	}
	var accounts []string
	for _, p := range slices.Concat(strategy.Permissions, strategy.ClusterPermissions) {
		accounts = append(accounts, p.ServiceAccountName)
	}
	for _, d := range strategy.DeploymentSpecs {
		accounts = append(accounts, cmp.Or(d.Spec.Template.Spec.ServiceAccountName, "default"))
	}
	for _, account := range slices.Compact(slices.Sorted(slices.Values(accounts))) {
		if account != "default" {
			r.add(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: account}})
		}
		r.addRole("Role", r.Namespace+"-"+account, account, namespaced[account])
		r.addRole("ClusterRole", r.Namespace+"-"+account, account, clusterWide[account])
	}
}

// addRole relies on a Role and a ClusterRole, and their bindings, having the same fields.
func (r *rendering) addRole(kind, name, account string, rules []rbacv1.PolicyRule) {
	if len(rules) > 0 {
		r.add(rbacv1.SchemeGroupVersion.WithKind(kind), &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules})
		r.addBinding(kind, name, name, account)
	}
}

func (r *rendering) addBinding(kind, name, role, account string) {
	r.add(rbacv1.SchemeGroupVersion.WithKind(kind+"Binding"), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: role},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: account, Namespace: r.Namespace}},
	})
}

// addUsersRights adds the owned kinds to the roles admin, edit and view.
func (r *rendering) addUsersRights() {
	for _, owned := range r.CSV.Spec.CustomResourceDefinitions.Owned {
		plural, group, _ := strings.Cut(owned.Name, ".")
		of := func(verbs ...string) rbacv1.PolicyRule {
			return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{plural}, Verbs: verbs}
		}
		add := func(suffix, role string, rule rbacv1.PolicyRule) {
			name := metav1.ObjectMeta{Name: owned.Name + "-" + owned.Version + "-" + suffix, Labels: map[string]string{rbacv1.GroupName + "/aggregate-to-" + role: "true"}}
			r.add(rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{rule}})
		}
		add("admin", "admin", of("*"))
		add("edit", "edit", of("create", "update", "patch", "delete"))
		add("view", "view", of("get", "list", "watch"))
		add("crdview", "view", rbacv1.PolicyRule{
			APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"}, ResourceNames: []string{owned.Name}, Verbs: []string{"get"},
		})
	}
}

// addServersRights lets the account of a webhook's pods read its certificate and ask who its callers are.
func (r *rendering) addServersRights(service, account string) {
	certificate := service + "-cert"
	r.addRole("Role", certificate, account, []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{certificate}, Verbs: []string{"get"}},
	})
	r.addBinding("ClusterRole", service+"-system:auth-delegator", "system:auth-delegator", account)
}

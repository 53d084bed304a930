package broker

import (
	"context"
	"encoding/json"
	"net/http"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	templatev1 "github.com/openshift/api/template/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

type ownInstance struct {
	Instance    instance
	Credentials fingerprints
}

func ownTemplateSpecs(p *platform) {
	It("provisions, binds, unbinds and deprovisions your Templates", func(ctx context.Context) {
		p.provideOwn(ctx, func(i instance) {
			p.tieToNamespace(ctx, i)
			binding := newID()
			p.expect(ctx, http.StatusCreated, i.bind(binding))
			p.expect(ctx, http.StatusOK, i.unbind(binding))
			p.deprovision(ctx, i)
		})
	})

	framework.Survives(p.Framework, "binds the baseline's instances of your Templates again", framework.Survival[[]ownInstance]{
		Setup: func(ctx context.Context, all *[]ownInstance) {
			p.provideOwn(ctx, func(i instance) {
				p.tieToNamespace(ctx, i)
				*all = append(*all, ownInstance{i, p.expect(ctx, http.StatusCreated, i.bind(newID())).Credentials.fingerprints()})
			})
		},
		Verify: func(ctx context.Context, all *[]ownInstance) {
			for _, kept := range *all {
				p.Namespace = kept.Instance.Namespace
				p.connect(ctx)
				binding := newID()
				Expect(p.expect(ctx, http.StatusCreated, kept.Instance.bind(binding)).Credentials.fingerprints()).To(Equal(kept.Credentials))
				p.expect(ctx, http.StatusOK, kept.Instance.unbind(binding))
			}
		},
	})
}

// provideOwn orders each of the user's Templates in a namespace of its own, as a user who may do anything there.
func (p *platform) provideOwn(ctx context.Context, use func(instance)) {
	GinkgoHelper()
	var given []addon.Template
	if os.Getenv(addon.EnvTemplates) == "" {
		Skip("no Template was given")
	}
	Expect(textfile.LoadState(os.Getenv(addon.EnvTemplates), &given)).To(Succeed())
	for _, own := range given {
		template := &templatev1.Template{}
		Expect(json.Unmarshal(own.Object, template)).To(Succeed())
		By("provisioning " + template.Name)
		for _, kind := range own.OpenShiftKinds {
			p.EnsureCRD(ctx, kube.SchemalessCRD(kind, apiextensionsv1.NamespaceScoped))
		}
		p.Namespace = p.NewNamespace(ctx)
		p.Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "owner"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: p.user()}},
		})
		p.grantRights(ctx)
		p.connect(ctx)
		use(p.provide(ctx, p.publish(ctx, template), own.Parameters))
	}
}

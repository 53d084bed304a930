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
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

type ownInstance struct {
	Instance    instance
	Credentials fingerprints
}

// ownTemplates returns the user's, or one that stands for them in a list of the specs.
func ownTemplates() (given []addon.Template) {
	path := os.Getenv(addon.EnvTemplates)
	if path == "" {
		return []addon.Template{{Name: addon.AnyTemplate}}
	}
	utilruntime.Must(textfile.LoadState(path, &given))
	return given
}

func ownTemplateSpecs(p *platform, own addon.Template) {
	It("provisions, binds, unbinds and deprovisions the Template "+own.Name, func(ctx context.Context) {
		i, binding := p.provideOwn(ctx, own), newID()
		p.expect(ctx, http.StatusCreated, i.bind(binding))
		p.expect(ctx, http.StatusOK, i.unbind(binding))
		p.deprovision(ctx, i)
	})

	framework.Survives(p.Framework, "still binds the baseline's instance of the Template "+own.Name, framework.Survival[ownInstance]{
		Setup: func(ctx context.Context, kept *ownInstance) {
			kept.Instance = p.provideOwn(ctx, own)
			kept.Credentials = p.expect(ctx, http.StatusCreated, kept.Instance.bind(newID())).Credentials.fingerprints()
		},
		Verify: func(ctx context.Context, kept *ownInstance) {
			p.connect(ctx)
			binding := newID()
			Expect(p.expect(ctx, http.StatusCreated, kept.Instance.bind(binding)).Credentials.fingerprints()).To(Equal(kept.Credentials))
			p.expect(ctx, http.StatusOK, kept.Instance.unbind(binding))
		},
	})
}

// provideOwn orders one of the user's Templates, as a user who may do anything in the spec's namespace.
func (p *platform) provideOwn(ctx context.Context, own addon.Template) instance {
	GinkgoHelper()
	template := &templatev1.Template{}
	Expect(json.Unmarshal(own.Object, template)).To(Succeed())
	for _, kind := range own.OpenShiftKinds {
		p.EnsureCRD(ctx, kube.SchemalessCRD(kind, apiextensionsv1.NamespaceScoped))
	}
	p.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "owner"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: p.user()}},
	})
	p.grantRights(ctx)
	p.connect(ctx)
	i := p.provide(ctx, p.publish(ctx, template), own.Parameters)
	p.tieToNamespace(ctx, i)
	return i
}

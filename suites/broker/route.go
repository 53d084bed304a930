package broker

import (
	"context"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	templatev1 "github.com/openshift/api/template/v1"

	"github.com/skewwalk/skewwalk/framework"
)

// storedBy is the form in which each release of the stand-in records a Route.
var storedBy = map[string]string{"v1": legacyVersion, "v2": groupedVersion}

// Bind answered 500, "no matches for /, Kind=Route", when it could not map the
// kind in an instance's stored reference. The template processor adds the group,
// so a legacy template alone would not show the bug.
func routeSpec(p *platform) {
	It("yields the URI of a Route with a legacy or a grouped reference (Red Hat bug 1540842)", framework.Regression, framework.Conformance, func(ctx context.Context) {
		for _, form := range []struct{ name, apiVersion string }{{"grouped", groupedVersion}, {"legacy", legacyVersion}} {
			By("provisioning a template with a " + form.name + " Route")
			host := form.name + "." + jenkinsHost
			i := p.provide(ctx, p.publish(ctx, newTemplate(form.name, route(form.name, form.apiVersion))), parameters{"HOST": host})
			var record templatev1.TemplateInstance
			p.read(ctx, i.ID, &record)
			Expect(record.Status.Objects).To(HaveExactElements(HaveField("Ref.Kind", "Route")))
			reference := &record.Status.Objects[0].Ref
			if stored, builtin := storedBy[p.broker.Release]; builtin {
				Expect(reference.APIVersion).To(Equal(stored), "the reference that release %s stores", p.broker.Release)
			}

			By("binding the instance as a broker that stores " + form.name + " references would have left it")
			reference.APIVersion = form.apiVersion
			Expect(p.Client.Status().Update(ctx, &record)).To(Succeed())
			Expect(p.expect(ctx, http.StatusCreated, i.bind(newID())).Credentials["uri"]).To(Equal("http://" + host))
		}
	})
}

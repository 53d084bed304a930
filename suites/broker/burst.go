package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework"
)

const (
	// fullBurst is for the stages that change one of the two parties to the race.
	fullBurst  = 50
	smallBurst = 3
)

// The collector deleted a namespaced dependent that it saw before its
// cluster-scoped owner, so instances vanished moments after they were ordered.
func burstSpec(p *platform) {
	It("loses nothing to the garbage collector when provisions arrive at once (kubernetes#54940)", framework.DependsOn(skew.ControllerManager), framework.Regression, framework.Conformance, func(ctx context.Context) {
		size := smallBurst
		if p.Stage.Changed(skew.APIServer, skew.ControllerManager) {
			size = fullBurst
		}
		// The race is between the broker's own records, so the template can be empty.
		serviceID := p.publish(ctx, newTemplate("empty"))
		instances := make([]instance, size)
		for n := range instances {
			instances[n] = p.newInstance(serviceID)
		}

		By("proving that the collector watches the broker's kinds")
		p.awaitCollector(ctx)

		By(fmt.Sprintf("ordering %d instances at once", size))
		operations := make([]string, size)
		Expect(atOnce(size, func(n int) error {
			a := p.send(ctx, instances[n].provision(withHost()))
			operations[n] = a.Operation
			return a.check(http.StatusAccepted)
		})).To(Succeed())

		By("waiting until the collector has synced")
		// It has many workers: what they had begun when one set of canaries went
		// has had a whole round to finish when the next does.
		p.awaitCollector(ctx)
		p.awaitCollector(ctx)
		p.expectRecorded(ctx, instances)
		for n, i := range instances {
			p.awaitProvisioned(ctx, i, operations[n])
		}
		p.expectRecorded(ctx, instances)

		By("deleting the owners")
		Expect(atOnce(size, func(n int) error { return p.Client.Delete(ctx, instances[n].owner()) })).To(Succeed())
		p.awaitNothingLeft(ctx)
	})
}

func atOnce(count int, do func(n int) error) error {
	errs := make([]error, count)
	var running sync.WaitGroup
	for n := range count {
		running.Go(func() { errs[n] = do(n) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// awaitCollector creates garbage of each kind that the broker keeps, and waits
// for it to go. Each kind's events arrive in order, so the collector has then
// seen every earlier object too.
func (p *platform) awaitCollector(ctx context.Context) {
	GinkgoHelper()
	garbage := metav1.ObjectMeta{Name: "canary-" + newID(), OwnerReferences: []metav1.OwnerReference{{
		APIVersion: ownerKind.GroupVersion().String(), Kind: ownerKind.Kind, Name: "never-existed", UID: uuid.NewUUID(),
	}}}
	canaries := []client.Object{
		&templatev1.BrokerTemplateInstance{ObjectMeta: garbage},
		&templatev1.TemplateInstance{ObjectMeta: garbage},
		&corev1.Secret{ObjectMeta: garbage},
	}
	p.Create(ctx, canaries...)
	p.AwaitGone(ctx, canaries...)
}

func (p *platform) expectRecorded(ctx context.Context, instances []instance) {
	GinkgoHelper()
	found := p.inventory(ctx)
	var lost []string
	for _, i := range instances {
		for _, name := range i.records() {
			if _, exists := found[name]; !exists {
				lost = append(lost, name)
			}
		}
	}
	if len(lost) > 0 {
		Fail(fmt.Sprintf("Expected the garbage collector to spare %d fresh instances; %d of their objects are gone, such as %s", len(instances), len(lost), lost[0]))
	}
}

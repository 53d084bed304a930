package framework

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

const (
	evidenceTime  = 20 * time.Second
	evidenceBytes = 64 << 10
	evidencePods  = 10
)

// Attach adds text to the spec's result, where reports show it if the spec fails.
func Attach(title, text string) {
	if strings.TrimSpace(text) != "" {
		ginkgo.AddReportEntry(control.EvidencePrefix+title, textutil.Shorten(text, evidenceBytes), ginkgo.ReportEntryVisibilityFailureOrVerbose)
	}
}

// explainFailure runs before any clean-up, while the evidence still exists.
func (f *Framework) explainFailure(specCtx ginkgo.SpecContext) {
	spec := ginkgo.CurrentSpecReport()
	if !spec.Failed() || f.clients == nil {
		return
	}
	ctx, cancel := context.WithTimeout(specCtx, evidenceTime)
	defer cancel()
	Attach("Stage", f.Stage.String())
	for _, namespace := range f.namespaces {
		Attach("Events in "+namespace, f.clients.Events(ctx, namespace, ""))
		Attach("Objects in "+namespace, f.dumpObjects(ctx, namespace))
		var pods corev1.PodList
		if f.Has(Kubelets) && f.Client.List(ctx, &pods, client.InNamespace(namespace), client.Limit(evidencePods)) == nil {
			for _, pod := range pods.Items {
				Attach("Log of pod "+pod.Name, f.clients.PodLog(ctx, &pod, 50))
			}
		}
	}
	for _, label := range spec.Labels() {
		if name, found := strings.CutPrefix(label, control.LabelAddonPrefix); found {
			log, err := control.GetAddonLog.Do(ctx, f.supervisor, name)
			if err != nil {
				log = fmt.Sprintf("(no log: %v)", err)
			}
			Attach("Log of the add-on "+name, textutil.LastLines(log, 50))
		}
	}
}

// dumpObjects returns a namespace's objects as YAML, without Secrets.
func (f *Framework) dumpObjects(ctx context.Context, namespace string) string {
	// A partial answer is still evidence, so discovery's error is not fatal.
	groups, _ := f.Typed.Discovery().ServerPreferredNamespacedResources()
	var dump strings.Builder
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if resource.Kind == "Secret" || resource.Kind == "Event" || resource.Kind == "ServiceAccount" {
				continue
			}
			var list unstructured.UnstructuredList
			list.SetGroupVersionKind(schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind+"List"))
			if f.Client.List(ctx, &list, client.InNamespace(namespace), client.Limit(evidencePods)) != nil {
				continue // Not every resource can be listed.
			}
			for _, object := range list.Items {
				object.SetManagedFields(nil)
				if text, err := yaml.Marshal(object.Object); err == nil && object.GetName() != "kube-root-ca.crt" {
					fmt.Fprintf(&dump, "---\n%s", text)
				}
			}
		}
	}
	return dump.String()
}

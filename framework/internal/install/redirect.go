package install

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/server"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// webhooksOf returns the parts of an object that have a clientConfig.
func webhooksOf(u *unstructured.Unstructured) []map[string]any {
	if u.GroupVersionKind().Group == "admissionregistration.k8s.io" {
		return kube.Items(u.Object, "webhooks")
	}
	held, _, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", "conversion", "webhook")
	if conversion, found := held.(map[string]any); found && u.GetKind() == "CustomResourceDefinition" {
		return []map[string]any{conversion}
	}
	return nil
}

func serviceOf(webhook map[string]any) (namespace, name string) {
	return kube.Text(webhook, "clientConfig", "service", "namespace"), kube.Text(webhook, "clientConfig", "service", "name")
}

// redirectWebhooks points an object's webhooks, where no image runs, at the exec entries that
// serve them or else at a stand-in. It leaves the object as it is unless all of them can go to one.
func (in *Installation) redirectWebhooks(ctx context.Context, o *Object, r input.Release) error {
	o.redirected, o.StandIn = false, false
	webhooks, converts := slices.DeleteFunc(webhooksOf(o.Manifest), func(w map[string]any) bool { return !kube.ServedFromPod(w) }), o.Group != "admissionregistration.k8s.io"
	if len(webhooks) == 0 || converts && r.IsHelmRelease() || r.Copy != nil {
		return nil
	}
	var behind []*Object
	for _, webhook := range webhooks {
		workloads := in.workloadsBehind(serviceOf(webhook))
		if in.programFor(serviceOf(webhook)) != "" {
			continue
		}
		if converts || len(workloads) == 0 {
			return nil
		}
		behind = append(behind, workloads...)
	}
	in.awaitPods(ctx, behind)
	if in.Status.RealNodes {
		return nil
	}
	host, err := control.GetWebhookHost.Do(ctx, in.Supervisor, control.None{})
	if err != nil {
		return exit.Infrastructure(err)
	}
	for _, webhook := range webhooks {
		namespace, name := serviceOf(webhook)
		url := host.StandInURL(namespace, name)
		if program := in.programFor(namespace, name); program != "" {
			url, in.served = host.ProgramURL(program, kube.Text(webhook, "clientConfig", "service", "path")), append(in.served, namespace+"/"+name)
		}
		webhook["clientConfig"] = map[string]any{"url": url, "caBundle": base64.StdEncoding.EncodeToString(host.CA)}
	}
	for key := range o.Manifest.GetAnnotations() {
		if strings.HasPrefix(key, "cert-manager.io/inject-") { // Its injector would replace our authority.
			unstructured.RemoveNestedField(o.Manifest.Object, "metadata", "annotations", key)
		}
	}
	if o.redirected, o.StandIn, o.Withheld, o.Cause = true, len(behind) > 0, "", nil; o.StandIn {
		in.Limit("The logic of webhooks in pods did not run: a stand-in allowed everything while their Service had a ready pod")
	}
	return nil
}

func (in *Installation) programFor(namespace, service string) string {
	n := slices.IndexFunc(in.Entries, func(e input.Entry) bool { return slices.Contains(e.Serves, namespace+"/"+service) })
	if n < 0 {
		return ""
	}
	return in.Entries[n].Name
}

// workloadsBehind returns the user's objects whose pods one of their Services selects.
func (in *Installation) workloadsBehind(namespace, name string) []*Object {
	services := in.where(func(o *Object) bool {
		return o.Ref == history.Ref{Kind: "Service", Namespace: namespace, Name: name} && o.Manifest != nil
	})
	if len(services) == 0 {
		return nil
	}
	selector, _, _ := unstructured.NestedStringMap(services[0].Manifest.Object, "spec", "selector")
	return in.where(func(o *Object) bool {
		if o.Namespace != namespace || o.TemplatePath() == nil || o.Group == "batch" || o.Manifest == nil || !o.Installed() {
			return false
		}
		podLabels, _, _ := unstructured.NestedStringMap(o.Manifest.Object, append(o.TemplatePath(), "metadata", "labels")...)
		return len(selector) > 0 && labels.SelectorFromSet(selector).Matches(labels.Set(podLabels))
	})
}

// awaitPods keeps a webhook from refusing its own first pod. Where images run it waits only
// until the pod exists, since some get ready only once their webhook is registered.
func (in *Installation) awaitPods(ctx context.Context, workloads []*Object) {
	if !in.Status.RealNodes {
		in.awaitReady(ctx, workloads)
		return
	}
	for _, o := range workloads {
		_ = await.Within(ctx, server.WebhookStartLimit, func(ctx context.Context) error { // Its own results say why it has none.
			live, err := in.Server.Get(ctx, o.Ref, o.Version)
			if err != nil || o.Is("", "Pod") {
				return nil
			}
			replicas := kube.Number(live.Object, "status", "replicas")
			scheduled := kube.Number(live.Object, "status", "currentNumberScheduled")
			if replicas+scheduled == 0 {
				return errors.New("it has no pod")
			}
			return nil
		})
	}
}

// checkServed refuses a serves that nothing uses, since the program's webhooks would then go untested.
func (in *Installation) checkServed() error {
	for _, e := range in.Entries {
		for _, service := range e.Serves {
			if !slices.Contains(in.served, service) {
				return fmt.Errorf("%w: %s serves %s, and no webhook among the inputs could be pointed at it", ErrUnusable, e.Name, service)
			}
		}
	}
	return nil
}

package runner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework/internal/secrets"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// learnLimit bounds one reading of the Secrets.
const learnLimit = 30 * time.Second

// liveSecrets learns the Secrets that hooks, operators and commands have made. A nil one has none to learn.
type liveSecrets struct {
	client client.Client
	known  *secrets.Set
	// namespaces returns where to look, which may be NamespaceAll.
	namespaces func() []string
	// alsoOfSpecs is for a Template's instance, which has the parameters that an earlier phase of verify generated.
	alsoOfSpecs bool

	mu sync.Mutex
	// seen holds the resource version of each Secret that has been learnt.
	seen map[types.UID]string
}

// learn does not wait for a server that is away.
func (l *liveSecrets) learn(ctx context.Context) error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := await.Limit(ctx, learnLimit)
	defer cancel()
	var errs []error
	for _, namespace := range l.namespaces() {
		err := l.learnIn(ctx, namespace)
		if err == nil && namespace == metav1.NamespaceAll {
			return nil
		}
		if !apierrors.IsForbidden(err) { // What cannot be read here cannot be printed by a command with the same rights.
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (l *liveSecrets) learnIn(ctx context.Context, namespace string) error {
	kind := corev1.SchemeGroupVersion.WithKind("SecretList")
	isNew := func(secret metav1.Object) bool {
		return (l.alsoOfSpecs || !strings.HasPrefix(secret.GetNamespace(), "skewwalk-")) && l.seen[secret.GetUID()] != secret.GetResourceVersion()
	}
	var names metav1.PartialObjectMetadataList
	names.SetGroupVersionKind(kind)
	err := l.client.List(ctx, &names, client.InNamespace(namespace))
	if err != nil || !slices.ContainsFunc(names.Items, func(item metav1.PartialObjectMetadata) bool { return isNew(&item) }) {
		return err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind)
	err = l.client.List(ctx, &list, client.InNamespace(namespace))
	for _, secret := range list.Items {
		if isNew(&secret) && secret.Object["type"] != string(corev1.SecretTypeBootstrapToken) {
			l.known.LearnSecret(&secret)
		}
		l.seen[secret.GetUID()] = secret.GetResourceVersion()
	}
	return err
}

// findLiveSecrets reads, on someone else's cluster, only the namespaces of the user's objects, unless a command could print any.
func (s *session) findLiveSecrets(ctx context.Context) error {
	if s.Plan.StartsCluster() && !s.Plan.RunsOwnPrograms() {
		return nil
	}
	status, err := control.GetStatus.Do(ctx, s.supervisor.Client, control.None{})
	if err != nil {
		return err
	}
	config, err := kube.Load(status.Kubeconfig)
	if err != nil {
		return err
	}
	s.Secrets.Add(config.BearerToken, config.Password, string(config.KeyData))
	plain, err := client.New(config, client.Options{})
	s.liveSecrets = &liveSecrets{client: plain, known: s.Secrets, seen: map[types.UID]string{}, namespaces: func() []string {
		if s.Plan.StartsCluster() {
			return []string{metav1.NamespaceAll}
		}
		namespaces := map[string]bool{}
		for _, o := range s.installation.Objects {
			namespaces[o.Namespace] = true
		}
		if delete(namespaces, metav1.NamespaceAll); s.Plan.RunsCommands() || len(s.Templates) > 0 {
			namespaces[metav1.NamespaceAll] = true
		}
		return slices.Sorted(maps.Keys(namespaces))
	}}
	s.liveSecrets.alsoOfSpecs = !s.Plan.StartsCluster() && len(s.Templates) > 0
	return err
}

// LearnSecrets also brings the logs and the plan up to date. A full disk shows when the report is saved.
func (s *session) LearnSecrets(ctx context.Context) {
	ctx, cancel := await.Linger(ctx, time.Second) // What was interrupted may still be quoted.
	defer cancel()
	_ = s.publishLogs(ctx, allLines)
	if s.savedPlan != nil { // A command's own text may hold the value of a Secret that it has just made.
		_ = s.savePlan()
	}
}

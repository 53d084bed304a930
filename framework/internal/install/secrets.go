package install

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// LearnLiveSecrets adds the Secrets that hooks, operators and commands have made.
// On someone else's cluster it reads only the namespaces of the user's objects,
// unless a command could print any.
func (in *Installation) LearnLiveSecrets(ctx context.Context) {
	namespaces := map[string]bool{}
	if in.Plan.RunsCommands() || (in.Status.Managed && in.Plan.RunsOwnPrograms()) {
		namespaces[""] = true
	}
	for _, o := range in.Objects {
		if !namespaces[""] && o.Namespace != "" {
			namespaces[o.Namespace] = true
		}
	}
	for namespace := range namespaces {
		var list corev1.SecretList
		// What cannot be read here cannot be printed by a command with the same rights.
		_ = in.Server.List(ctx, &list, client.InNamespace(namespace))
		for _, secret := range list.Items {
			for key, value := range secret.Data {
				ours := strings.HasPrefix(secret.Namespace, "skewwalk-") || secret.Type == corev1.SecretTypeBootstrapToken
				if !ours && (secret.Type != corev1.SecretTypeServiceAccountToken || key == corev1.ServiceAccountTokenKey) {
					in.Secrets.Add(string(value))
				}
			}
		}
	}
}

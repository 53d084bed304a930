package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/pki"
)

// as returns the stage's status with copies of its kubeconfigs, in dir, that act as
// a user of their own. On someone else's cluster skewwalk can issue none, and user is then empty.
func (in *Installation) as(ctx context.Context, name, dir string) (_ control.Status, user string, err error) {
	var pair pki.Pair
	if in.Status.Managed {
		user = history.UserPrefix + name
		if pair, err = in.credentialsOf(ctx, user); err != nil {
			return control.Status{}, "", err
		}
	}
	errs := []error{os.MkdirAll(dir, 0o700)}
	copyOf := func(path, name string) string {
		errs = append(errs, copyKubeconfig(path, filepath.Join(dir, name), pair))
		return filepath.Join(dir, name)
	}
	status := in.Status
	status.Kubeconfig, status.APIServers = copyOf(status.Kubeconfig, "kubeconfig"), slices.Clone(status.APIServers)
	for n, server := range status.APIServers {
		status.APIServers[n].Kubeconfig = copyOf(server.Kubeconfig, fmt.Sprintf("kubeconfig-%d", n+1))
	}
	return status, user, exit.Infrastructure(errors.Join(errs...))
}

func (in *Installation) credentialsOf(ctx context.Context, user string) (pki.Pair, error) {
	if pair, issued := in.credentials[user]; issued {
		return pair, nil
	}
	pair, err := control.IssueCredentials.Do(ctx, in.Supervisor, user)
	if err != nil {
		return pair, exit.Infrastructure(fmt.Errorf("issuing a certificate for %s: %w", user, err))
	}
	in.credentials[user] = pair
	return pair, nil
}

// copyKubeconfig keeps the file's own credentials if pair is empty.
func copyKubeconfig(from, to string, pair pki.Pair) error {
	config, err := clientcmd.LoadFromFile(from)
	if err != nil {
		return err
	}
	for _, user := range config.AuthInfos {
		if pair.Cert != nil {
			user.ClientCertificateData, user.ClientKeyData = pair.Cert, pair.Key
		}
	}
	return clientcmd.WriteToFile(*config, to)
}

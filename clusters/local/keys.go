package local

import (
	"crypto/tls"
	"errors"
	"net/http"
	"path/filepath"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/pki"
)

const adminUser = "skewwalk-admin"

type keys struct {
	authority *pki.Authority
	// client asks the components for their health, as the administrator.
	client *http.Client
}

// writeKeys gives etcd an authority of its own, so that no Kubernetes client
// certificate opens it.
func writeKeys(dir string) (*keys, error) {
	authorities := map[string]*pki.Authority{}
	for _, name := range []string{"ca", "etcd-ca", "tokens"} {
		authority, err := pki.NewAuthority("skewwalk " + name)
		if err != nil {
			return nil, err
		}
		if err := authority.Write(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
		authorities[name] = authority
	}
	ca := authorities["ca"]
	server, serverErr := ca.Server("127.0.0.1", "localhost", kubernetesService, "kubernetes.default.svc")
	etcd, etcdErr := authorities["etcd-ca"].Server("127.0.0.1")
	etcdClient, clientErr := authorities["etcd-ca"].Client("kube-apiserver")
	admin, adminErr := ca.Client(adminUser, "system:masters")
	certificate, tlsErr := admin.TLS()
	err := errors.Join(serverErr, etcdErr, clientErr, adminErr, tlsErr,
		server.Write(filepath.Join(dir, "server")), etcd.Write(filepath.Join(dir, "etcd")), etcdClient.Write(filepath.Join(dir, "etcd-client")))
	if err != nil {
		return nil, err
	}
	return &keys{ca, &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: ca.Pool(), Certificates: []tls.Certificate{certificate}},
	}}}, nil
}

func (k *keys) writeKubeconfig(path, address, user string, groups ...string) error {
	pair, err := k.authority.Client(user, groups...)
	if err != nil {
		return err
	}
	return kube.WriteKubeconfig(path,
		&clientcmdapi.Cluster{Server: "https://" + address, CertificateAuthorityData: k.authority.Cert},
		&clientcmdapi.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}, "")
}

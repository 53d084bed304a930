package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/pki"
	"github.com/skewwalk/skewwalk/internal/ports"
	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/release"
)

// bareWalk is the floor: it starts etcd and the three programs, restarts each
// at the new version, and waits for nothing but their health endpoints.
func bareWalk(ctx context.Context) (measurement, error) {
	releases, err := fetchReleases(ctx)
	if err != nil {
		return measurement{}, err
	}
	started := time.Now()
	err = runBare(ctx, releases)
	return measurement{took: time.Since(started)}, err
}

func fetchReleases(ctx context.Context) ([]string, error) {
	cache, err := release.CacheDir()
	if err != nil {
		return nil, err
	}
	store, err := release.NewStore(cache, os.Getenv("SKEWWALK_BINARIES"), nil)
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, version := range []string{from, to} {
		dir, err := store.Get(ctx, release.Request{Version: skew.MustParse(version), Platform: release.Host(), Programs: release.ControlPlanePrograms()})
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

func runBare(ctx context.Context, releases []string) error {
	dir, err := os.MkdirTemp("", "skewwalk-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	var reserved ports.Reservation
	defer reserved.Release()
	var port [5]int
	for n := range port {
		if port[n], err = reserved.Next(); err != nil {
			return err
		}
	}
	health, err := writeBareKeys(dir, port[0])
	if err != nil {
		return err
	}
	etcd, err := startBareEtcd(dir, port[3], port[4])
	if err != nil {
		return err
	}
	defer etcd.Close()

	const client = "--kubeconfig=kubeconfig --leader-elect=false --kube-api-qps=500 --kube-api-burst=1000"
	flags := []string{
		"--etcd-servers=http://" + ports.Address(port[3]) + " --client-ca-file=ca.crt --authorization-mode=Node,RBAC --service-account-issuer=https://bare " +
			"--service-account-key-file=ca.key --service-account-signing-key-file=ca.key --service-cluster-ip-range=127.96.0.0/16 " +
			"--advertise-address=127.0.0.1 --endpoint-reconciler-type=none",
		client + " --use-service-account-credentials --service-account-private-key-file=ca.key --flex-volume-plugin-dir=flex",
		client,
	}
	var running [3]*process.Process
	for _, folder := range releases {
		for n, program := range release.ControlPlanePrograms() {
			if running[n] != nil {
				running[n].Kill()
			}
			args := fmt.Sprintf("%s --bind-address=127.0.0.1 --secure-port=%d --tls-cert-file=server.crt --tls-private-key-file=server.key", flags[n], port[n])
			spec := process.Spec{Path: filepath.Join(folder, program), Args: strings.Fields(args), Dir: dir, Env: []string{"GOGC=300"}, Log: filepath.Join(dir, "log")}
			if running[n], err = process.Start(spec); err != nil {
				return err
			}
			defer running[n].Kill()
			page := "https://" + ports.Address(port[n]) + []string{"/readyz", "/healthz", "/healthz"}[n]
			if err := await.Within(ctx, time.Minute, func(ctx context.Context) error { _, err := kube.GetHealthy(ctx, health, page); return err }); err != nil {
				return fmt.Errorf("%s: %w\n%s", program, err, running[n].LogEnd())
			}
		}
	}
	return nil
}

func writeBareKeys(dir string, serverPort int) (*http.Client, error) {
	ca, err := pki.NewAuthority("bare")
	if err != nil {
		return nil, err
	}
	server, serverErr := ca.Server("127.0.0.1")
	admin, adminErr := ca.Client("admin", "system:masters")
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}}},
		errors.Join(serverErr, adminErr, ca.Write(filepath.Join(dir, "ca")), server.Write(filepath.Join(dir, "server")),
			kube.WriteKubeconfig(filepath.Join(dir, "kubeconfig"),
				&clientcmdapi.Cluster{Server: "https://" + ports.Address(serverPort), CertificateAuthorityData: ca.Cert},
				&clientcmdapi.AuthInfo{ClientCertificateData: admin.Cert, ClientKeyData: admin.Key}, ""))
}

func startBareEtcd(dir string, clientPort, peerPort int) (*embed.Etcd, error) {
	config := embed.NewConfig()
	config.ListenClientUrls = []url.URL{{Scheme: "http", Host: ports.Address(clientPort)}}
	config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: ports.Address(peerPort)}}
	config.AdvertiseClientUrls, config.AdvertisePeerUrls = config.ListenClientUrls, config.ListenPeerUrls
	config.Dir, config.InitialCluster, config.LogLevel = filepath.Join(dir, "etcd"), config.InitialClusterFromName(config.Name), "fatal"
	config.UnsafeNoFsync, config.TickMs, config.ElectionMs = true, 20, 100
	return embed.StartEtcd(config)
}

package chart

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"helm.sh/helm/v4/pkg/repo/v1"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
)

// getHTTP stands in for Helm's getter, whose redirects take a repository's password to other ports and subdomains.
func getHTTP(ctx context.Context, entry repo.Entry, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	own, ownErr := url.Parse(entry.URL)
	if err != nil || ownErr != nil {
		return nil, errors.New("it is not a valid URL")
	}
	request.Header.Set("User-Agent", "Helm/4 (skewwalk)") // Some servers answer only Helm with an index.
	isOwn := request.URL.Scheme == own.Scheme && request.URL.Host == own.Host
	if entry.Username != "" && entry.Password != "" && (isOwn || entry.PassCredentialsAll) {
		request.SetBasicAuth(entry.Username, entry.Password)
	}
	config, err := tlsConfigOf(entry)
	if err != nil {
		return nil, err
	}
	// An archive that is served as compressed content must keep its digest.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableCompression: true}
	defer transport.CloseIdleConnections()
	data, err := download.Do(download.Client(transport, MaxDownload), request)
	if err != nil && !errors.As(err, new(*url.Error)) {
		return nil, fmt.Errorf("fetching %s: %w", address, err)
	}
	return data, err
}

func tlsConfigOf(entry repo.Entry) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: entry.InsecureSkipTLSVerify}
	if entry.CertFile != "" && entry.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(entry.CertFile, entry.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("the client certificate of the repository %s: %w", entry.Name, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if entry.CAFile != "" {
		authorities, err := os.ReadFile(entry.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no certificate", entry.CAFile)
		}
	}
	return config, nil
}

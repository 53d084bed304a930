// Package pki makes the short-lived keys and certificates of one run.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// Pair is a PEM certificate and its key.
type Pair struct {
	Cert, Key []byte
}

// Write stores the pair as PREFIX.crt and PREFIX.key.
func (p Pair) Write(prefix string) error {
	return errors.Join(os.WriteFile(prefix+".crt", p.Cert, 0o600), os.WriteFile(prefix+".key", p.Key, 0o600))
}

// TLS returns the pair as a server or a client presents it.
func (p Pair) TLS() (tls.Certificate, error) { return tls.X509KeyPair(p.Cert, p.Key) }

// Authority signs certificates.
type Authority struct {
	Pair
	cert *x509.Certificate
	key  crypto.PrivateKey
}

// NewAuthority makes a self-signed authority.
func NewAuthority(name string) (*Authority, error) {
	return issue(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	})
}

// AuthorityOf returns the authority that has this certificate and key.
func AuthorityOf(pair Pair) (*Authority, error) {
	parsed, err := pair.TLS()
	if err != nil {
		return nil, err
	}
	return &Authority{Pair: pair, cert: parsed.Leaf, key: parsed.PrivateKey}, nil
}

// Server issues a serving certificate for DNS names and IP addresses.
func (a *Authority) Server(hosts ...string) (Pair, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "server"}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.leaf(template, x509.ExtKeyUsageServerAuth)
}

// Client issues a certificate that Kubernetes reads as a user in groups.
func (a *Authority) Client(user string, groups ...string) (Pair, error) {
	return a.leaf(&x509.Certificate{Subject: pkix.Name{CommonName: user, Organization: groups}}, x509.ExtKeyUsageClientAuth)
}

// Pool returns a pool that trusts only this authority.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.cert)
	return pool
}

func (a *Authority) leaf(template *x509.Certificate, usage x509.ExtKeyUsage) (Pair, error) {
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{usage}
	issued, err := issue(a, template)
	if err != nil {
		return Pair{}, err
	}
	return issued.Pair, nil
}

func issue(signer *Authority, template *x509.Certificate) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generating a key: %w", err)
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	if signer == nil {
		signer = &Authority{cert: template, key: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.cert, key.Public(), signer.key)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate for %s: %w", template.Subject.CommonName, err)
	}
	cert, err := x509.ParseCertificate(certDER)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	return &Authority{cert: cert, key: key, Pair: Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
	}}, nil
}

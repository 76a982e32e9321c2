// Package pki issues short-lived certificates for tests.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"strings"
	"time"
)

// Pair is a certificate and its key.
type Pair struct {
	CertPEM, KeyPEM []byte
	certificate     *x509.Certificate
	key             *ecdsa.PrivateKey
}

// NewCA returns a self-signed authority.
func NewCA(name string) *Pair {
	return issue(&x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
}

// Issue signs a certificate for a client in the given groups, and for a server on loopback or under that name.
func (ca *Pair) Issue(name string, groups ...string) *Pair {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		DNSNames:    []string{"localhost"},
	}
	if strings.HasSuffix(name, ".svc") {
		template.DNSNames = append(template.DNSNames, name)
	}
	return issue(template, ca)
}

func issue(template *x509.Certificate, ca *Pair) *Pair {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7)
	p := &Pair{certificate: template, key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	if ca == nil {
		ca = p
	}
	der := must(x509.CreateCertificate(rand.Reader, template, ca.certificate, p.key.Public(), ca.key))
	p.certificate = must(x509.ParseCertificate(der))
	p.CertPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	p.KeyPEM = pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(p.key))})
	return p
}

// must is for calls that fail only on a mistake in this file.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Write stores the pair as base.crt and base.key.
func (p *Pair) Write(base string) error {
	return errors.Join(os.WriteFile(base+".crt", p.CertPEM, 0o600), os.WriteFile(base+".key", p.KeyPEM, 0o600))
}

// Pool trusts this certificate alone.
func (p *Pair) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(p.certificate)
	return pool
}

// TLS returns the pair for a server or a client to present.
func (p *Pair) TLS() tls.Certificate { return must(tls.X509KeyPair(p.CertPEM, p.KeyPEM)) }

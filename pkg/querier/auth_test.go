package querier_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/pki"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a folder of credentials, and a backend that records the last request.
type rig struct {
	*testing.T
	dir  string
	last atomic.Pointer[http.Request]
}

// newRig keeps the cloud libraries away from the machine's own credentials and from any metadata address.
func newRig(t *testing.T) *rig {
	r := &rig{T: t, dir: t.TempDir()}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "AZURE_") || strings.HasPrefix(name, "GOOGLE_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", r.dir)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(serve(t, reply(404, "")), "http://"))
	return r
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.last.Store(request)
	reply(200, matrix())(w, request)
}

func (r *rig) writeSecret(text string) {
	must(r.T, os.WriteFile(filepath.Join(r.dir, "secret"), []byte(text), 0o600))
}

func (r *rig) connect(address, settings string) *querier.Client {
	parsed, err := config.Parse(filepath.Join(r.dir, "config.yaml"), []byte("version: 1\nprometheus: "+settings))
	must(r.T, err)
	return connect(r.T, address, querier.Config{Auth: parsed.Auth})
}

func (r *rig) wantHeader(client *querier.Client, name, part string) {
	r.Helper()
	_, err := read(client)
	if must(r.T, err); !strings.Contains(r.last.Load().Header.Get(name), part) {
		r.Errorf("%s is %q, want %q in it", name, r.last.Load().Header.Get(name), part)
	}
}

func (r *rig) wantFault(client *querier.Client, want querier.Fault) {
	r.Helper()
	if _, err := read(client); querier.FaultOf(err) != want {
		r.Errorf("got %v, want %s", err, want)
	}
}

func TestRotatedSecrets(t *testing.T) {
	for _, test := range []struct{ settings, header, first, second string }{
		{"{http: {authorization: {credentials_file: secret}}}", "Authorization", "Bearer one", "Bearer two"},
		{"{http: {basic_auth: {username: me, password_file: secret}}}", "Authorization", "Basic bWU6b25l", "Basic bWU6dHdv"},
		{"{http: {http_headers: {X-Scope-OrgID: {files: [secret]}}}}", "X-Scope-OrgID", "one", "two"},
	} {
		r := newRig(t)
		r.writeSecret("one\n")
		client := r.connect(serve(t, r.ServeHTTP), test.settings)
		r.wantHeader(client, test.header, test.first)
		r.writeSecret("two")
		r.wantHeader(client, test.header, test.second)
		must(t, os.Remove(filepath.Join(r.dir, "secret")))
		r.wantFault(client, querier.NoIdentity)
	}
}

func TestRotatedCertificates(t *testing.T) {
	r, ca, other := newRig(t), pki.NewCA("right"), pki.NewCA("wrong")
	server := httptest.NewUnstartedServer(r)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue("server").TLS()}, ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert}
	server.StartTLS()
	defer server.Close()

	must(t, errors.Join(other.Write(r.dir+"/ca"), ca.Issue("first").Write(r.dir+"/client")))
	client := r.connect(server.URL, "{http: {tls_config: {ca_file: ca.crt, cert_file: client.crt, key_file: client.key}}}")
	r.wantFault(client, querier.BadTLS)
	for _, name := range []string{"first", "second"} {
		must(t, errors.Join(ca.Write(r.dir+"/ca"), ca.Issue(name).Write(r.dir+"/client")))
		_, err := read(client)
		if must(t, err); r.last.Load().TLS.PeerCertificates[0].Subject.CommonName != name {
			t.Errorf("the server did not see the %s certificate", name)
		}
	}
}

// tokens issues a new, short-lived token for each request that passes the check.
func tokens(t *testing.T, passes func(*http.Request) bool) string {
	var issued atomic.Int32
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !passes(r) {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"Bearer","expires_in":1}`, issued.Add(1))
	})
}

func TestOAuth2ThroughAProxy(t *testing.T) {
	r := newRig(t)
	issuer := tokens(t, func(r *http.Request) bool { id, secret, _ := r.BasicAuth(); return id == "me" && secret == "right" })
	settings := fmt.Sprintf("{http: {proxy_url: %q, oauth2: {client_id: me, client_secret_file: secret, token_url: %q}}}", serve(t, r.ServeHTTP), issuer)
	r.writeSecret("wrong")
	client := r.connect("http://backend.invalid", settings)
	r.wantFault(client, querier.NoIdentity)
	r.writeSecret("right")
	r.wantHeader(client, "Authorization", "Bearer token-")
}

func TestAmazon(t *testing.T) {
	r := newRig(t)
	client := r.connect(serve(t, r.ServeHTTP), "{sigv4: {region: eu-west-1}}")
	r.wantFault(client, querier.NoIdentity)
	t.Setenv("AWS_ACCESS_KEY_ID", "EXAMPLE")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	r.wantHeader(client, "Authorization", "AWS4-HMAC-SHA256 Credential=EXAMPLE/")
	r.wantHeader(client, "Authorization", "/eu-west-1/aps/aws4_request")
}

func TestGoogle(t *testing.T) {
	r := newRig(t)
	metadata := tokens(t, func(r *http.Request) bool { return strings.HasSuffix(r.FormValue("scopes"), "/monitoring.read") })
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(metadata, "http://"))
	client := r.connect(serve(t, r.ServeHTTP), "{google: }")
	r.wantHeader(client, "Authorization", "Bearer token-1")
	r.wantHeader(client, "Authorization", "Bearer token-2")
}

func TestAzure(t *testing.T) {
	r := newRig(t)
	client := r.connect(serve(t, r.ServeHTTP), "{azure: {}}")
	r.wantFault(client, querier.NoIdentity)

	// The SDK's managed identity, at an endpoint of our own.
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
	t.Setenv("IDENTITY_HEADER", "header")
	t.Setenv("IDENTITY_ENDPOINT", tokens(t, func(r *http.Request) bool { return r.FormValue("resource") == "https://prometheus.monitor.azure.com" }))
	r.wantHeader(r.connect(serve(t, r.ServeHTTP), "{azure: {}}"), "Authorization", "Bearer token-")
}

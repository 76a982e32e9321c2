package querier

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/prometheus/sigv4"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

// Azure asks Microsoft Entra for a token, as the pod's workload identity or the
// next credential in the SDK's default chain.
type Azure struct {
	// Scope differs in the sovereign clouds.
	Scope string `yaml:"scope"`
}

// Google uses application default credentials, which on GKE are the pod's workload identity.
type Google struct{}

const (
	azureScope   = "https://prometheus.monitor.azure.com/.default"
	googleScope  = "https://www.googleapis.com/auth/monitoring.read"
	tokenTimeout = 20 * time.Second
)

func (a *Auth) cloudIdentity(next http.RoundTripper) http.RoundTripper {
	switch {
	case a.SigV4 != nil:
		return &lazyTransport{build: func() (http.RoundTripper, error) { return sigv4.NewSigV4RoundTripper(a.SigV4, next) }}
	case a.Azure != nil:
		return &lazyTransport{build: func() (http.RoundTripper, error) { return a.Azure.transport(next) }}
	case a.Google != nil:
		return &lazyTransport{build: func() (http.RoundTripper, error) { return googleTransport(next) }}
	}
	return next
}

func (a *Azure) transport(next http.RoundTripper) (http.RoundTripper, error) {
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, err
	}
	// The credential caches its token and renews it early.
	return bearer{next, func(ctx context.Context) (string, error) {
		token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{cmp.Or(a.Scope, azureScope)}})
		return token.Token, err
	}}, nil
}

func googleTransport(next http.RoundTripper) (http.RoundTripper, error) {
	// The source keeps this context for every renewal, so the bound is on its client.
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: tokenTimeout})
	source, err := google.DefaultTokenSource(ctx, googleScope)
	if err != nil {
		return nil, err
	}
	return bearer{next, func(context.Context) (string, error) {
		token, err := source.Token()
		if err != nil {
			return "", err
		}
		return token.AccessToken, nil
	}}, nil
}

type bearer struct {
	next  http.RoundTripper
	token func(context.Context) (string, error)
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := b.token(request.Context())
	if err != nil {
		return nil, &Error{Fault: NoIdentity, Err: err}
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	return b.next.RoundTrip(request)
}

// lazyTransport finds credentials at the first query, and again until that
// works: an identity service that is down must not stop the adapter starting.
type lazyTransport struct {
	build func() (http.RoundTripper, error)

	mu    sync.Mutex
	built http.RoundTripper
}

func (l *lazyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	transport, err := l.get()
	if err != nil {
		return nil, &Error{Fault: NoIdentity, Err: err}
	}
	return transport.RoundTrip(request)
}

func (l *lazyTransport) get() (http.RoundTripper, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.built == nil {
		built, err := l.build()
		if err != nil {
			return nil, err
		}
		l.built = built
	}
	return l.built, nil
}

package querier

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"
	"golang.org/x/oauth2"
)

// Auth is how the adapter proves itself to the backend, and checks the backend in turn.
// Files that it names are read again for each request, so rotation needs no restart.
type Auth struct {
	HTTP config.HTTPClientConfig
	// Transport, if set, takes the place of HTTP. It comes from a kubeconfig.
	Transport http.RoundTripper

	// At most one cloud identity may be set.
	SigV4  *sigv4.SigV4Config
	Azure  *Azure
	Google *Google
}

// Validate reports settings that contradict each other.
func (a *Auth) Validate() error {
	settings := a.HTTP
	if err := settings.Validate(); err != nil {
		return err
	}
	ways := 0
	for _, set := range []bool{
		settings.BasicAuth != nil, settings.Authorization != nil, settings.OAuth2 != nil,
		a.SigV4 != nil, a.Azure != nil, a.Google != nil,
	} {
		if set {
			ways++
		}
	}
	if ways > 1 {
		return errors.New("at most one of a bearer token, basic_auth, oauth2, sigv4, azure and google may be set")
	}
	return nil
}

func (a *Auth) client() (*http.Client, error) {
	if err := a.Validate(); err != nil {
		return nil, err
	}
	client, err := config.NewClientFromConfig(a.HTTP, "prometheus")
	if err != nil {
		return nil, fmt.Errorf("backend TLS or credentials: %w", err)
	}
	if a.Transport != nil {
		client.Transport = a.Transport
	}
	client.Transport = a.cloudIdentity(client.Transport)
	follow := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		// Credentials are added to every request, so they would follow it anywhere.
		if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme || len(via) > 5 {
			return http.ErrUseLastResponse
		}
		if follow != nil {
			return follow(next, via)
		}
		return nil
	}
	return client, nil
}

func isCredentialError(err error) bool {
	_, unreadable := errors.AsType[*fs.PathError](err)
	_, denied := errors.AsType[*oauth2.RetrieveError](err)
	return unreadable || denied
}

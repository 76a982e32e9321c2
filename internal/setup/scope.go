package setup

import (
	"crypto/sha256"
	"fmt"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// scopedClient tells the poller which data a client sees, so that a reload that
// changes the tenant does not keep the old tenant's samples.
type scopedClient struct {
	*querier.Client
	scope string
}

func (c scopedClient) Scope() string { return c.scope }

// scopeOf covers the settings by which backends pick a tenant. It is a digest, because headers may be secret.
func scopeOf(settings config.Config) string {
	digest := sha256.New()
	fmt.Fprintln(digest, settings.Params.Encode())
	if headers := settings.Auth.HTTP.HTTPHeaders; headers != nil {
		fmt.Fprintf(digest, "%q\n", headers.Headers)
	}
	if login := settings.Auth.HTTP.BasicAuth; login != nil {
		fmt.Fprintln(digest, login.Username, login.UsernameFile)
	}
	return string(digest.Sum(nil))
}

package querier

import (
	"context"
	"io"
	"net/url"
)

// Fetch asks any route of the API, such as "api/v1/series", with the client's credentials and
// time limit. It hands the body of a good reply to decode, which must bound what it keeps.
func (c *Client) Fetch(ctx context.Context, route string, form url.Values, decode func(io.Reader) error) error {
	return c.call(ctx, c.config.Method, route, form, decode)
}

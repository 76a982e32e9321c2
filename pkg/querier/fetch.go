package querier

import (
	"context"
	"errors"
	"io"
	"net/url"
	"time"
)

// Fetch asks any route of the API, such as "api/v1/series", with the client's credentials and
// time limit. It hands the body of a good reply to decode, which must bound what it keeps.
func (c *Client) Fetch(ctx context.Context, route string, form url.Values, decode func(io.Reader) error) error {
	err := c.call(ctx, c.config.Method, route, form, decode)
	// Only a query's Retry-After stops the others. A backend may have a far lower limit for its lists.
	failure, failed := errors.AsType[*Error](err)
	if failed && failure.RetryAfter > 0 && form.Has("query") {
		c.quietUntil.Store(time.Now().Add(failure.RetryAfter).UnixMilli())
	}
	return err
}

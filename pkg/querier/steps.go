package querier

import (
	"context"
	"net/url"
	"strconv"
	"time"
)

// Steps evaluates a query at first, and at each step from there until last. It streams the
// result within the same limits as Range. After an error, discard what visit saw.
func (c *Client) Steps(ctx context.Context, query string, first, last time.Time, step time.Duration, visit func(*Series)) error {
	form := url.Values{
		"query": {query},
		"start": {strconv.FormatInt(first.Unix(), 10)},
		"end":   {strconv.FormatInt(last.Unix(), 10)},
		"step":  {strconv.FormatInt(seconds(step), 10)},
	}
	into := decoder{left: c.config.Limits, visit: visit}
	return c.Fetch(ctx, "api/v1/query_range", form, into.decode)
}

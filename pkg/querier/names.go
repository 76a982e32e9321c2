package querier

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

// maxNamesBytes is room for about 300,000 names.
const maxNamesBytes = 16 << 20

// Names lists the metric names that have had samples in the last span. A backend may add older ones.
func (c *Client) Names(ctx context.Context, span time.Duration) ([]string, error) {
	var reply struct {
		Status    string   `json:"status"`
		Names     []string `json:"data"`
		Warnings  []string `json:"warnings"`
		IsPartial bool     `json:"isPartial"`
	}
	decode := func(body io.Reader) error {
		if err := json.UnmarshalRead(io.LimitReader(body, maxNamesBytes), &reply, lenient); err != nil {
			return &Error{Fault: NotAnAPI, Err: err}
		}
		return nil
	}
	start := strconv.FormatInt(time.Now().Add(-span).Unix(), 10)
	// This route takes no POST.
	err := c.call(ctx, http.MethodGet, "api/v1/label/__name__/values", url.Values{"start": {start}}, decode)
	switch {
	case err != nil:
		return nil, err
	case reply.Status != "success":
		return nil, fail(NotAnAPI, "the reply is not a successful list")
	case reply.IsPartial || len(reply.Warnings) > 0:
		return nil, fail(Partial, "%.300q", reply.Warnings)
	}
	return reply.Names, nil
}

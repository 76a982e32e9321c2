package querier

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/envelope"
)

// maxNamesBytes is room for about 300,000 names.
const maxNamesBytes = 16 << 20

// Names lists the metric names that have had samples in the last span. A backend may add older ones.
func (c *Client) Names(ctx context.Context, span time.Duration) ([]string, error) {
	var names []string
	decode := func(body io.Reader) error {
		return envelope.Read(io.LimitReader(body, maxNamesBytes), envelope.Into(&names))
	}
	start := strconv.FormatInt(time.Now().Add(-span).Unix(), 10)
	// This route takes no POST.
	if err := c.call(ctx, http.MethodGet, "api/v1/label/__name__/values", url.Values{"start": {start}}, decode); err != nil {
		return nil, err
	}
	return names, nil
}

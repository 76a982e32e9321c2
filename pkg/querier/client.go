// Package querier reads raw samples from a Prometheus-compatible backend. It is
// the only code that reads metrics from the network.
package querier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
)

// Config says where the backend is and how to talk to it.
type Config struct {
	// URL may have a path prefix and parameters.
	URL  *url.URL
	Auth Auth
	// Method is GET or POST.
	Method string
	// Params are added to every query.
	Params url.Values
	// Timeout bounds each query, reading the reply included.
	Timeout time.Duration
	// Limits default to DefaultLimits.
	Limits Limits
}

// Client queries one backend. It is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client
	// quietUntil, in Unix milliseconds, honours Retry-After for all calls of Range, which are the polls. No other call sets or heeds it.
	quietUntil atomic.Int64
}

// New checks the configuration. It does not touch the network.
func New(config Config) (*Client, error) {
	client, err := config.Auth.client()
	if err != nil {
		return nil, err
	}
	config.Limits = cmp.Or(config.Limits, DefaultLimits())
	config.Method = cmp.Or(config.Method, http.MethodGet)
	return &Client{config: config, http: client}, nil
}

const (
	// maxSplits halvings turn a refused query into at most 32.
	maxSplits = 5
	// maxQuiet keeps a wild Retry-After from switching autoscaling off for hours.
	maxQuiet = 5 * time.Minute
)

// Range streams the raw samples of the last span, by the backend's clock. If the
// backend refuses the query as too large it is split by time, and visit sees a
// series once per part, oldest first. After an error, discard what visit saw.
func (c *Client) Range(ctx context.Context, selector string, span time.Duration, visit func(*Series)) error {
	r := &rangeRead{client: c, selector: selector, start: time.Now(), decoder: decoder{left: c.config.Limits, visit: visit}}
	return r.read(ctx, span, 0, maxSplits)
}

// Past is Range for a span that ended some time ago. It shares no Retry-After with any other call.
func (c *Client) Past(ctx context.Context, selector string, span, ago time.Duration, visit func(*Series)) error {
	apart := &Client{config: c.config, http: c.http}
	r := &rangeRead{client: apart, selector: selector, start: time.Now(), decoder: decoder{left: c.config.Limits, visit: visit}}
	return r.read(ctx, ago+span, ago, maxSplits)
}

type rangeRead struct {
	client   *Client
	selector string
	start    time.Time
	decoder  decoder
}

// read fetches the samples aged between oldest and newest when the read started.
func (r *rangeRead) read(ctx context.Context, oldest, newest time.Duration, splits int) error {
	// A second of overlap covers rounding and the request's own travel time.
	elapsed := time.Since(r.start)
	query := fmt.Sprintf("%s[%ds]", r.selector, seconds(oldest+elapsed))
	if newest > 0 {
		query = fmt.Sprintf("%s[%ds] offset %ds", r.selector, seconds(oldest-newest)+1, seconds(newest+elapsed))
	}
	err := r.client.query(ctx, query, &r.decoder)
	if !errors.Is(err, errOverLimit) || splits == 0 || oldest-newest < 4*time.Second {
		return err
	}
	middle := (oldest + newest) / 2
	if err := r.read(ctx, oldest, middle, splits-1); err != nil {
		return err
	}
	return r.read(ctx, middle, newest, splits-1)
}

func seconds(d time.Duration) int64 { return max(1, int64(math.Round(d.Seconds()))) }

// query leaves out "time", so that the range ends at the backend's own now.
func (c *Client) query(ctx context.Context, query string, into *decoder) error {
	if wait := time.Until(time.UnixMilli(c.quietUntil.Load())); wait > 0 {
		return &Error{Fault: Throttled, RetryAfter: wait, Err: errors.New("waiting as Retry-After asked")}
	}
	err := c.Fetch(ctx, "api/v1/query", url.Values{"query": {query}}, into.decode)
	if failure, failed := errors.AsType[*Error](err); failed && failure.RetryAfter > 0 {
		c.quietUntil.Store(time.Now().Add(failure.RetryAfter).UnixMilli())
	}
	return err
}

// call sends one request, and hands the body of a good reply to decode.
func (c *Client) call(ctx context.Context, method, path string, form url.Values, decode func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	request, err := c.request(ctx, method, path, form)
	if err != nil {
		return classify(err)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return classify(err)
	}
	defer response.Body.Close()

	var body io.Reader = response.Body
	if response.Header.Get("Content-Encoding") == "gzip" {
		text, release := decompress(body)
		defer release()
		body = text
	}
	if response.StatusCode != http.StatusOK {
		return statusError(response, body)
	}
	err = decode(body)
	if err != nil && ctx.Err() != nil {
		return classify(ctx.Err())
	}
	if faultOfReply(err) != "" {
		return classify(err)
	}
	return err
}

func (c *Client) request(ctx context.Context, method, path string, form url.Values) (*http.Request, error) {
	endpoint := c.config.URL.JoinPath(path)
	params := endpoint.Query()
	maps.Copy(params, c.config.Params)
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader(form.Encode())
	} else {
		maps.Copy(params, form)
	}
	// Signers disagree on "+", and all agree on "%20".
	endpoint.RawQuery = strings.ReplaceAll(params.Encode(), "+", "%20")
	request, err := http.NewRequestWithContext(ctx, method, endpoint.String(), body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Accept-Encoding", "gzip")
	request.Header.Set("User-Agent", "gpu-metrics-adapter")
	return request, nil
}

var errOverLimit = errors.New("over the backend's limits")

func statusError(response *http.Response, body io.Reader) *Error {
	failure := fail(faultOfStatus(response.StatusCode), "status %d", response.StatusCode)
	var reply struct {
		Error string `json:"error"`
	}
	// Other bodies stay out of the log: a proxy's page may echo the credentials.
	if failure.Fault != Unauthorized && json.UnmarshalRead(io.LimitReader(body, 1<<16), &reply) == nil && reply.Error != "" {
		failure.Err = fmt.Errorf("%w: %.300q", failure.Err, reply.Error)
	}
	// Most backends answer 422 over a limit; Amazon's and Azure's say so in a 400.
	if failure.Fault == Refused && (response.StatusCode != http.StatusBadRequest || strings.Contains(reply.Error, "sample") || strings.Contains(reply.Error, "limit")) {
		failure.Err = fmt.Errorf("%w: %w", errOverLimit, failure.Err)
	}
	if failure.Fault == Throttled || failure.Fault == Unavailable {
		failure.RetryAfter = min(maxQuiet, retryAfter(response.Header.Get("Retry-After")))
	}
	return failure
}

func retryAfter(header string) time.Duration {
	if n, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(n) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}

// Package promql asks Prometheus to evaluate PromQL: now for the rules (query.go), and over
// the past for reports (archive.go). The live values come from raw samples, through package poll.
package promql

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/envelope"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// Backend is the querier's client.
type Backend interface {
	Fetch(ctx context.Context, route string, form url.Values, decode func(io.Reader) error) error
}

// Row is one series of a query's result.
type Row struct {
	Labels gpu.Labels
	Value  float64
}

// MaxRows bounds the result of one instant query.
const MaxRows = 50_000

// Instant evaluates a query at the backend's own now. A scalar gives one row without labels.
func Instant(ctx context.Context, backend Backend, query string) ([]Row, error) {
	var data struct {
		Type   string         `json:"resultType"`
		Result jsontext.Value `json:"result"`
	}
	err := backend.Fetch(ctx, "api/v1/query", url.Values{"query": {query}}, func(body io.Reader) error {
		return envelope.Read(&boundedReader{body: body, left: maxInstantBytes}, envelope.Into(&data))
	})
	if err != nil {
		return nil, err
	}
	switch data.Type {
	case "scalar":
		return scalarRows(data.Result)
	case "vector":
		return vectorRows(data.Result)
	default:
		return nil, &querier.Error{Fault: querier.Refused, Err: fmt.Errorf("%w, and not a %.20s", ErrNotOneValue, data.Type)}
	}
}

func scalarRows(result jsontext.Value) ([]Row, error) {
	var sample model.SamplePair
	if err := json.Unmarshal(result, &sample); err != nil {
		return nil, asFault(err)
	}
	return []Row{{Value: float64(sample.Value)}}, nil
}

func vectorRows(result jsontext.Value) ([]Row, error) {
	type series struct {
		Labels gpu.Labels `json:"metric"`
		// Sample is missing for a native histogram.
		Sample *model.SamplePair `json:"value"`
	}
	var rows []Row
	keep := each[series](func(s series) error {
		if len(rows) == MaxRows {
			return tooLarge("more than %d series", MaxRows)
		}
		if s.Sample == nil {
			return &querier.Error{Fault: querier.Refused, Err: fmt.Errorf("%w, and not a histogram", ErrNotOneValue)}
		}
		rows = append(rows, Row{Labels: s.Labels, Value: float64(s.Sample.Value)})
		return nil
	})
	if err := json.Unmarshal(result, &keep, envelope.Lenient); err != nil {
		return nil, asFault(err)
	}
	return rows, nil
}

// Series visits the labels of each series that a selector has matched in the last span.
func Series(ctx context.Context, backend Backend, selector string, span time.Duration, visit func(gpu.Labels) error) error {
	form := url.Values{"match[]": {selector}, "start": {unix(time.Now().Add(-span))}}
	return backend.Fetch(ctx, "api/v1/series", form, func(body io.Reader) error {
		reader := newStreamReader(body)
		data := each[gpu.Labels](func(labels gpu.Labels) error {
			reader.nextSeries()
			return visit(labels)
		})
		return envelope.Read(reader, envelope.Into(&data))
	})
}

func unix(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }

package promql

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// ErrNotOneValue means that a query's result has the wrong type.
var ErrNotOneValue = errors.New("the query must give one number for each series")

// maxInstantBytes is small because the result of an instant query is held whole.
const maxInstantBytes = 16 << 20

// One workload's odd label must not cost the others their values.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// readReply decodes a reply's data, and fails unless the reply is whole.
func readReply[Data any](body io.Reader, data *Data) error {
	reply := struct {
		Status    string   `json:"status"`
		Data      *Data    `json:"data"`
		Warnings  []string `json:"warnings"`
		IsPartial bool     `json:"isPartial"`
	}{Data: data}
	if err := json.UnmarshalRead(body, &reply, lenient); err != nil {
		return asFault(err)
	}
	if reply.Status != "success" {
		return &querier.Error{Fault: querier.NotAnAPI, Err: errors.New("the reply is not a success")}
	}
	if reply.IsPartial {
		return &querier.Error{Fault: querier.Partial, Err: errors.New("isPartial is set")}
	}
	for _, warning := range reply.Warnings {
		// Prometheus 3 remarks on a query's style in this way. Any other warning means that data is missing.
		if !strings.HasPrefix(warning, "PromQL ") {
			return &querier.Error{Fault: querier.Partial, Err: fmt.Errorf("%.300q", warning)}
		}
	}
	return nil
}

func asFault(err error) error {
	if known, ok := errors.AsType[*querier.Error](err); ok {
		return known
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return &querier.Error{Fault: querier.CutOff, Err: err}
	}
	return &querier.Error{Fault: querier.NotAnAPI, Err: err}
}

func tooLarge(format string, args ...any) error {
	return &querier.Error{Fault: querier.TooLarge, Err: fmt.Errorf(format, args...)}
}

// each decodes a JSON array by calling itself with one element at a time.
type each[Element any] func(Element) error

func (visit *each[Element]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	begin, err := decoder.ReadToken()
	if err != nil || begin.Kind() == 'n' {
		return err
	}
	if begin.Kind() != '[' {
		return errors.New("the result is not a list")
	}
	for decoder.PeekKind() != ']' {
		var element Element
		if err := json.UnmarshalDecode(decoder, &element); err != nil {
			return err
		}
		if err := (*visit)(element); err != nil {
			return err
		}
	}
	_, err = decoder.ReadToken()
	return err
}

// boundedReader fails once it has read too much.
type boundedReader struct {
	body io.Reader
	left int64
}

func (r *boundedReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.left -= int64(n)
	if r.left < 0 {
		return 0, tooLarge("too many bytes")
	}
	return n, err
}

// streamReader holds a reply that is read series by series to the querier's limits.
type streamReader struct{ boundedReader }

func newStreamReader(body io.Reader) *streamReader {
	r := &streamReader{boundedReader{body: &boundedReader{body: body, left: querier.DefaultLimits().Bytes}}}
	r.nextSeries()
	return r
}

func (r *streamReader) nextSeries() { r.left = querier.DefaultLimits().SeriesBytes }

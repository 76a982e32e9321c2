package promql

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// ErrNotOneValue means that a query's result has the wrong type.
var ErrNotOneValue = errors.New("the query must give one number for each series")

// maxInstantBytes is small because the result of an instant query is held whole.
const maxInstantBytes = 16 << 20

// asFault blames the backend for a result that cannot be decoded.
func asFault(err error) error {
	if known, ok := errors.AsType[*querier.Error](err); ok {
		return known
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

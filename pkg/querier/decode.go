package querier

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/envelope"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Limits bound what one metric name may return, so that a wrong or hostile
// backend cannot exhaust the adapter's memory.
type Limits struct {
	// Bytes and SeriesBytes are counted after decompression.
	Bytes, SeriesBytes int64
	Series, Samples    int
}

// DefaultLimits are about four times what 100,000 GPUs return for the longest default window.
func DefaultLimits() Limits {
	return Limits{Bytes: 1 << 30, SeriesBytes: 4 << 20, Series: 500_000, Samples: 30_000_000}
}

// decoder streams a reply, holding one series at a time. The client library
// would buffer the whole body and build a map for every series.
type decoder struct {
	left  Limits
	visit func(*Series)

	body     io.Reader
	json     *jsontext.Decoder
	series   Series
	inReply  int
	inSeries int64
	isMatrix bool
}

// Read feeds the JSON decoder, and enforces the byte limits.
func (d *decoder) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.left.Bytes -= int64(n)
	d.inSeries += int64(n)
	switch {
	case d.left.Bytes < 0:
		return 0, fail(TooLarge, "too many bytes")
	case d.inSeries > d.left.SeriesBytes:
		return 0, fail(TooLarge, "a single series is over %d bytes", d.left.SeriesBytes)
	case err != nil && !errors.Is(err, io.EOF):
		return n, &Error{Fault: CutOff, Err: err}
	}
	return n, err
}

func (d *decoder) decode(body io.Reader) error {
	d.body = body
	d.inReply, d.inSeries, d.isMatrix = 0, 0, false
	err := envelope.Read(d, func(data *jsontext.Decoder) error {
		d.json = data
		return d.object(d.dataField)
	})
	if err == nil && !d.isMatrix {
		return fail(NotAnAPI, "the reply is not a matrix")
	}
	return err
}

func (d *decoder) dataField(name string) error {
	if name == "result" {
		return d.array(d.oneSeries)
	}
	value, err := d.json.ReadValue()
	if name == "resultType" {
		// Some backends call an empty result a vector; seriesField refuses a filled one.
		d.isMatrix = string(value) == `"matrix"` || string(value) == `"vector"`
	}
	return err
}

func (d *decoder) oneSeries() error {
	if d.inReply++; d.inReply > d.left.Series {
		return fail(TooLarge, "more than %d series", d.left.Series)
	}
	d.inSeries, d.series.metric, d.series.Samples = 0, d.series.metric[:0], d.series.Samples[:0]
	if err := d.object(d.seriesField); err != nil {
		return err
	}
	byTime := func(a, b gpu.Sample) int { return cmp.Compare(a.At, b.At) }
	slices.SortStableFunc(d.series.Samples, byTime)
	d.series.Samples = slices.CompactFunc(d.series.Samples, func(a, b gpu.Sample) bool { return a.At == b.At })
	if len(d.series.Samples) > 0 {
		d.visit(&d.series)
	}
	return nil
}

func (d *decoder) seriesField(name string) error {
	switch name {
	case "values":
		return d.array(d.sample)
	case "value":
		return fail(NotAnAPI, "an instant value has no true timestamp")
	}
	value, err := d.json.ReadValue()
	if name == "metric" {
		d.series.metric = append(d.series.metric[:0], value...)
	}
	return err
}

// sample reads [1700000000.123,"42"].
func (d *decoder) sample() error {
	pair, err := d.json.ReadValue()
	if err != nil {
		return err
	}
	if d.left.Samples--; d.left.Samples < 0 {
		return fail(TooLarge, "too many samples")
	}
	const lastSecond = 1e11 // beyond it, the backend means milliseconds
	at, text, _ := bytes.Cut(pair, []byte(","))
	second, badTime := parseNumber(at)
	value, badValue := parseNumber(text)
	if badTime != nil || badValue != nil && !errors.Is(badValue, strconv.ErrRange) || !(second >= 0 && second < lastSecond) {
		return fail(NotAnAPI, "%.60q is not a sample", string(pair))
	}
	d.series.Samples = append(d.series.Samples, gpu.Sample{At: gpu.Time(math.Round(second * 1000)), Value: value})
	return nil
}

// object calls field with each name; field must consume the value.
func (d *decoder) object(field func(name string) error) error {
	return d.sequence('{', '}', func() error {
		name, err := d.json.ReadToken()
		if err != nil {
			return err
		}
		return field(name.String())
	})
}

func (d *decoder) array(element func() error) error { return d.sequence('[', ']', element) }

func (d *decoder) sequence(begin, end jsontext.Kind, element func() error) error {
	token, err := d.json.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	if token.Kind() != begin {
		return fail(NotAnAPI, "found %v where %v belongs", token.Kind(), begin)
	}
	for d.json.PeekKind() != end {
		if err := element(); err != nil {
			return err
		}
	}
	_, err = d.json.ReadToken()
	return err
}

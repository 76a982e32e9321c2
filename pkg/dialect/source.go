// Package dialect holds each exporter's metric names, labels and units, as
// tables. It does no I/O.
package dialect

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Dialect is one producer's way of naming things.
type Dialect struct {
	Name string
	// OptIn dialects are read only when switched on by name, because a wrong
	// guess at their unit would be a wrong value.
	OptIn  bool
	Layout Layout
	// Series are in order of preference.
	Series []Series
}

// Series ties one exact metric name to a signal.
type Series struct {
	Signal gpu.Signal
	Name   string
	Match  []Matcher
	// Scale converts to the signal's unit. Zero means 1.
	Scale   float64
	Only    Partitioning
	Sharing Sharing
	// ZeroIsAbsent is for fields that read 0 on hardware without the sensor.
	ZeroIsAbsent bool
	// EachToken is for a count of seconds that grows with each token, and not only when a request ends.
	EachToken bool
}

// Partitioning restricts a series to the devices on which it is truthful.
type Partitioning uint8

// The restrictions.
const (
	AnyDevice Partitioning = iota
	WholeOnly
	SlicesOnly
)

// Sharing says what each pod on a shared card is told.
type Sharing uint8

const (
	// Copies gives each sharer the whole card's value.
	Copies Sharing = iota
	// Shares gives each container its own part.
	Shares
	// CopiesOrShares depends on the exporter's version and settings, and is decided per card.
	CopiesOrShares
)

// Source is a series ready to be polled and read.
type Source struct {
	Series
	gpu.Traits
	Dialect string
	Layout  Layout
}

// Origin reads a series' labels. It fails for a series that the source must ignore.
func (s *Source) Origin(labels gpu.Labels) (gpu.Origin, bool) {
	origin, ok := s.Layout.origin(labels, s.Scope)
	origin.Bucket *= cmp.Or(s.Scale, 1)
	if s.Sharing == Shares {
		origin.Share = origin.Owner.Container + origin.Share
	}
	sliced := origin.Device.Slice != ""
	return origin, ok && (s.Only == AnyDevice || sliced == (s.Only == SlicesOnly))
}

// Convert scales a raw value to the signal's unit, and reports whether it is possible.
func (s *Source) Convert(raw float64) (float64, bool) {
	if s.Layout.Histogram {
		return raw, raw >= 0 && raw <= math.MaxFloat64 // the scale and the range are the bounds', not the counts'
	}
	value := raw * cmp.Or(s.Scale, 1)
	if s.Counter {
		return value, value >= 0 && value <= math.MaxFloat64 // the range is the rate's
	}
	return value, s.Valid.Contains(value) && (raw != 0 || !s.ZeroIsAbsent)
}

// Selector is the PromQL series selector. It has one exact name, which is the
// only form that every hosted backend accepts.
func (s *Source) Selector() string {
	if len(s.Match) == 0 {
		return s.Name
	}
	matchers := make([]string, len(s.Match))
	for i, m := range s.Match {
		matchers[i] = m.String()
	}
	return s.Name + "{" + strings.Join(matchers, ",") + "}"
}

// Matcher restricts a query by one label.
type Matcher struct {
	Label string
	Op    Op
	Value string
}

// Op is a PromQL matching operator.
type Op string

// The operators.
const (
	Equal    Op = "="
	NotEqual Op = "!="
	Regexp   Op = "=~"
	NotMatch Op = "!~"
)

// String quotes the value, so that no text can end the matcher early.
func (m Matcher) String() string { return m.Label + string(m.Op) + strconv.Quote(m.Value) }

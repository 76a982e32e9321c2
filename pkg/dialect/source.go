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
	OptIn bool
	// MayBeRenamed is set if its names are so distinct that they are still its own with a prefix, or with _ for a colon.
	MayBeRenamed bool
	Layout       Layout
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
	// CountsFirstToken is for a count of tokens that includes each request's first, when its seconds do not.
	CountsFirstToken bool
	// SetAtRequestEnd is for a gauge that is refreshed only when a request ends, and so never returns to 0.
	SetAtRequestEnd bool
	// EnginesEnd is Layout.EnginesEnd for one spelling of a dialect.
	EnginesEnd bool
	// ListedWith is for a series that is born with the first request. It is polled as long as the backend has this other name.
	ListedWith string
	// Overshoots is for a percentage that passes 100 at full load. Up to maxOvershoot it counts as 100.
	Overshoots bool
	// OfWholeCard is for a container's share in percent of the card, and not of what the container may use.
	OfWholeCard bool
	// Unowned is for a card's value that carries the labels of just one of its pods.
	Unowned bool
	// Part, if set, names a label whose values split a device's series. The parts add up, unless Averaged is set.
	Part     string
	Averaged bool
	// EveryLabelIsPart is for a counter that is split by labels of the user's choice, and has no total.
	EveryLabelIsPart bool
	// Role is for a series that corrects another of its dialect, and is no value by itself.
	Role Role
}

// Role says how a series corrects a server's queue.
type Role uint8

// The roles.
const (
	// Standalone series need no other.
	Standalone Role = iota
	// ExtraQueue is one more queue of the same engine.
	ExtraQueue
	// Admitted requests beyond those that are Scheduled wait too.
	Admitted
	Scheduled
	// When the Active requests fill all Slots, the further ones wait where no series counts them.
	Active
	Slots
	// NoQueue shows that the server takes each request at once, so that its queue reads 0 under any load.
	NoQueue
)

// maxOvershoot tells a rough reading from garbage.
const maxOvershoot = 1000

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

	mayBeRenamed bool
}

// Origin reads a series' labels. It fails for a series that the source must ignore.
func (s *Source) Origin(labels gpu.Labels) (gpu.Origin, bool) {
	origin, ok := s.Layout.origin(labels, s.Scope)
	origin.Bucket *= cmp.Or(s.Scale, 1)
	if s.Sharing == Shares {
		origin.Share = origin.Owner.Container + origin.Share
	}
	if s.Part != "" {
		origin.Share += foldCase(labels).join([]string{s.Part})
	}
	if s.EveryLabelIsPart {
		origin.Share = "part:" + foldCase(labels).ownLabels(origin.Target)
	}
	if s.Unowned {
		origin.Owner, origin.Target = gpu.Owner{}, gpu.Owner{}
		origin.Assigned, origin.Tentative = false, false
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
	if s.Overshoots && value <= maxOvershoot {
		value = min(value, s.Valid.Max)
	}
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

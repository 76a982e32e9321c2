package samples

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Packed is a series' samples, in time order. In a large fleet it holds them in 8 bytes instead of 16,
// where that loses nothing. Its methods return a new one, which may share its array.
type Packed struct {
	// At most one of the two has samples.
	wide   []gpu.Sample
	narrow []narrowSample
	// anchor is a time that no narrow sample is later than, nor 2^32 ms (49 days) earlier.
	anchor gpu.Time
}

// narrowSample suits whole numbers up to 16 million, and those times a power of two, such as MiB in bytes.
type narrowSample struct {
	// at is the low half of the time. The anchor gives the rest.
	at    uint32
	value float32
}

func (s narrowSample) widen(anchor gpu.Time) gpu.Sample {
	age := uint32(anchor) - s.at
	return gpu.Sample{At: anchor - gpu.Time(age), Value: float64(s.value)}
}

// Len counts the samples.
func (p Packed) Len() int { return len(p.wide) + len(p.narrow) }

// Index returns one sample. The oldest is 0.
func (p Packed) Index(i int) gpu.Sample {
	if len(p.narrow) == 0 {
		return p.wide[i]
	}
	return p.narrow[i].widen(p.anchor)
}

// Newest returns the last sample. There must be one.
func (p Packed) Newest() gpu.Sample { return p.Index(p.Len() - 1) }

// Since returns the samples at or after from.
func (p Packed) Since(from gpu.Time) Packed { return p.Slice(p.countBefore(from), p.Len()) }

// Before returns the samples before until.
func (p Packed) Before(until gpu.Time) Packed { return p.Slice(0, p.countBefore(until)) }

// Slice returns the samples from one position up to another.
func (p Packed) Slice(first, end int) Packed {
	if len(p.narrow) == 0 {
		return Packed{wide: p.wide[first:end]}
	}
	return Packed{narrow: p.narrow[first:end], anchor: p.anchor}
}

// Unpack returns the samples, which must not be changed. It copies only narrow ones.
func (p Packed) Unpack() []gpu.Sample {
	if len(p.narrow) == 0 {
		return p.wide
	}
	wide := make([]gpu.Sample, len(p.narrow))
	for i, s := range p.narrow {
		wide[i] = s.widen(p.anchor)
	}
	return wide
}

func (p Packed) countBefore(until gpu.Time) int {
	if len(p.narrow) == 0 {
		return sort.Search(len(p.wide), func(i int) bool { return p.wide[i].At >= until })
	}
	return sort.Search(len(p.narrow), func(i int) bool { return p.narrow[i].widen(p.anchor).At >= until })
}

// isPrefixOf reports whether other begins with the same samples.
func (p Packed) isPrefixOf(other []gpu.Sample) bool {
	for i := range p.Len() {
		if i == len(other) || p.Index(i) != other[i] {
			return false
		}
	}
	return true
}

// clipped makes the next append copy the samples, so that it overwrites none that a reader can see.
func (p Packed) clipped() Packed {
	p.wide, p.narrow = slices.Clip(p.wide), slices.Clip(p.narrow)
	return p
}

// appended adds later samples, of which there must be one. It writes only past the end of p.
func (p Packed) appended(fresh []gpu.Sample, mayNarrow bool) Packed {
	oldest, newest := fresh[0].At, fresh[len(fresh)-1].At
	if p.Len() > 0 {
		oldest = p.Index(0).At
	}
	if !mayNarrow || newest-oldest > math.MaxUint32 || !fitFloat32(fresh) || !fitFloat32(p.wide) {
		return Packed{wide: append(withRoom(p.Unpack(), len(fresh)), fresh...)}
	}
	narrow := withRoom(p.narrow, len(p.wide)+len(fresh))
	narrow = appendNarrow(narrow, p.wide)
	narrow = appendNarrow(narrow, fresh)
	return Packed{narrow: narrow, anchor: newest}
}

func fitFloat32(samples []gpu.Sample) bool {
	return !slices.ContainsFunc(samples, func(s gpu.Sample) bool { return float64(float32(s.Value)) != s.Value })
}

func appendNarrow(narrow []narrowSample, wide []gpu.Sample) []narrowSample {
	for _, s := range wide {
		narrow = append(narrow, narrowSample{at: uint32(s.At), value: float32(s.Value)})
	}
	return narrow
}

// withRoom grows an array by an eighth if it cannot take so many more. Samples
// are most of the adapter's memory, and append would double it.
func withRoom[S any](held []S, more int) []S {
	needed := len(held) + more
	if needed <= cap(held) {
		return held
	}
	array := slices.Grow([]S(nil), needed+needed/8+2)
	// A random start spreads the next copies. Series that filled together would all be copied in one poll.
	start := rand.N(cap(array) - needed)
	return append(array[start:start], held...)
}

package servermodel

import (
	"math"
	"slices"
	"strconv"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// gauges are what the last step left behind. A request that began and ended in it was never shown as running.
type gauges struct {
	running, waiting int
	cacheFill        float64
}

func (s *Server) setGauges() {
	s.gauges = gauges{running: s.Running(), waiting: s.turnedAway}
	if s.Running() > 0 {
		s.gauges.cacheFill = s.cache.fill()
	}
}

// Totals are a server's counters.
type Totals struct {
	PromptTokens, OutputTokens, Finished float64
	// FirstToken is the time from arrival to the first token, and TokenTime that between two tokens.
	FirstToken, TokenTime Histogram
}

// bounds are in seconds, and cover both histograms.
var bounds = []float64{0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 160, 640, 2560, math.Inf(1)}

// Histogram counts times by size.
type Histogram struct {
	Sum, Count float64
	counts     []float64
}

func newTotals() Totals { return Totals{FirstToken: NewHistogram(), TokenTime: NewHistogram()} }

// NewHistogram returns an empty one.
func NewHistogram() Histogram { return Histogram{counts: make([]float64, len(bounds))} }

func (h *Histogram) observe(seconds, times float64) {
	h.Sum += seconds * times
	h.Count += times
	bucket, _ := slices.BinarySearch(bounds, seconds)
	h.counts[bucket] += times
}

// Add takes in another's observations. A weight of -1 takes them out.
func (h *Histogram) Add(other Histogram, weight float64) {
	h.Sum += weight * other.Sum
	h.Count += weight * other.Count
	for i, count := range other.counts {
		h.counts[i] += weight * count
	}
}

// Buckets returns the cumulative counts, as Prometheus has them.
func (h *Histogram) Buckets() window.Buckets {
	buckets := window.Buckets{}
	total := 0.0
	for i, count := range h.counts {
		total += count
		buckets[bounds[i]] = total
	}
	return buckets
}

// Reading is one series of a scrape. Bound is the "le" label of a histogram's bucket.
type Reading struct {
	Name, Bound string
	Value       float64
}

// Scrape returns what vLLM would report, without the buckets.
func (s *Server) Scrape() []Reading {
	t := &s.totals
	return []Reading{
		{Name: "vllm:num_requests_running", Value: float64(s.gauges.running)},
		{Name: "vllm:num_requests_waiting", Value: float64(s.gauges.waiting)},
		{Name: "vllm:kv_cache_usage_perc", Value: s.gauges.cacheFill},
		{Name: "vllm:request_success_total", Value: t.Finished},
		{Name: "vllm:prompt_tokens_total", Value: t.PromptTokens},
		{Name: "vllm:generation_tokens_total", Value: t.OutputTokens},
		{Name: "vllm:time_to_first_token_seconds_sum", Value: t.FirstToken.Sum},
		{Name: "vllm:time_to_first_token_seconds_count", Value: t.FirstToken.Count},
		{Name: "vllm:inter_token_latency_seconds_sum", Value: t.TokenTime.Sum},
		{Name: "vllm:inter_token_latency_seconds_count", Value: t.TokenTime.Count},
	}
}

// ScrapeBuckets returns the rest of what vLLM would report.
func (s *Server) ScrapeBuckets() []Reading {
	return slices.Concat(
		s.totals.FirstToken.readings("vllm:time_to_first_token_seconds_bucket"),
		s.totals.TokenTime.readings("vllm:inter_token_latency_seconds_bucket"),
	)
}

func (h *Histogram) readings(name string) []Reading {
	var readings []Reading
	for bound, count := range h.Buckets() {
		readings = append(readings, Reading{Name: name, Bound: strconv.FormatFloat(bound, 'g', -1, 64), Value: count})
	}
	return readings
}

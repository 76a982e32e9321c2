package hpalog

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// record is one HPA's series. The samples of all replicas of the adapter are merged by time, so none counts twice.
type record struct {
	// sizes are the desired ones. There is one for each scrape.
	sizes, minimum, maximum, lastChange []gpu.Sample
	current                             []gpu.Sample
	// sizesAtChange is by SizeLabel. Earlier releases did not write it.
	sizesAtChange map[string][]gpu.Sample
	limits        byReason
	metrics       []*metricRecord
	goals         []*goalRecord
	// interval is the time between two scrapes of one replica.
	interval time.Duration
}

type metricRecord struct {
	name, position                        string
	unit                                  gpu.Unit
	target, value, valueAtChange, counted []gpu.Sample
	omitted                               byReason
}

type byReason map[string][]gpu.Sample

// maxSamples is a week of 15 s scrapes of two replicas, for three metrics. They take about 32 MiB.
const maxSamples = 2_000_000

var errTooManySamples = wire.Error(http.StatusRequestEntityTooLarge, "this HPA has over %d samples in that time: ask for a shorter one", maxSamples)

func readRecord(ctx context.Context, store *promql.Store, autoscaler gpu.Ref, period Period) (*record, error) {
	r := &record{limits: byReason{}, sizesAtChange: map[string][]gpu.Sample{}}
	ofHPA := map[string]string{NamespaceLabel: autoscaler.Namespace, HPALabel: autoscaler.Name}
	names := []string{
		Replicas, LastChange, SizeAtChange, Limited,
		Target, Value, ValueAtChange, PodsCounted, PodsOmitted, GoalOutcomes,
	}
	samples := 0
	var clusters promql.Clusters
	trusted := newSieve(home())
	for _, name := range names {
		read := func(visit func(*querier.Series)) error {
			return period.read(ctx, store, store.Selector(name, ofHPA), visit)
		}
		err := trusted.pass(read, func(s series) {
			samples += len(s.samples)
			clusters.AddSamples(s.labels, s.samples)
			if samples <= maxSamples {
				r.add(name, s.labels, withoutNaN(s.samples))
			}
		})
		if samples > maxSamples {
			return nil, errTooManySamples
		}
		if clusters.AreMixed() {
			return nil, promql.ErrMixedClusters
		}
		if err != nil || len(r.sizes) == 0 {
			return r, err
		}
	}
	r.metrics = slices.DeleteFunc(r.metrics, func(m *metricRecord) bool { return len(m.target) == 0 })
	for _, m := range r.metrics {
		known, _ := store.Catalog.Metric(m.name)
		m.unit = known.Unit
		if m.name == wire.ForecastMetric {
			m.unit = gpu.Percent
		}
	}
	return r, nil
}

func withoutNaN(samples []gpu.Sample) []gpu.Sample {
	return slices.DeleteFunc(samples, func(s gpu.Sample) bool { return math.IsNaN(s.Value) || math.IsInf(s.Value, 0) })
}

// isDividedByZero finds what earlier releases have recorded for a workload with no pods.
func isDividedByZero(s gpu.Sample) bool { return hpa.IsDividedByZero(s.Value) }

func zeroIfDividedByZero(samples []gpu.Sample) []gpu.Sample {
	for i := range samples {
		if isDividedByZero(samples[i]) {
			samples[i].Value = 0
		}
	}
	return samples
}

func (r *record) add(name string, labels gpu.Labels, samples []gpu.Sample) {
	reason := labels[ReasonLabel]
	switch name {
	case Replicas:
		r.addSize(labels[SizeLabel], samples)
	case LastChange:
		r.lastChange = merged(r.lastChange, samples)
	case SizeAtChange:
		size := labels[SizeLabel]
		r.sizesAtChange[size] = merged(r.sizesAtChange[size], samples)
	case Limited:
		r.limits[reason] = merged(r.limits[reason], samples)
	case GoalOutcomes:
		r.addGoal(labels, samples)
	default:
		r.metricOf(labels).add(name, reason, samples)
	}
}

func (r *record) addSize(size string, samples []gpu.Sample) {
	switch size {
	case Current:
		r.current = merged(r.current, samples)
	case Min:
		r.minimum = merged(r.minimum, samples)
	case Max:
		r.maximum = merged(r.maximum, samples)
	case Desired:
		r.sizes = merged(r.sizes, samples)
		r.interval = max(r.interval, usualGap(samples))
	}
}

func (m *metricRecord) add(name, reason string, samples []gpu.Sample) {
	switch name {
	case Target:
		m.target = merged(m.target, samples)
	case Value:
		m.value = merged(m.value, zeroIfDividedByZero(samples))
	case ValueAtChange:
		m.valueAtChange = merged(m.valueAtChange, slices.DeleteFunc(samples, isDividedByZero))
	case PodsCounted:
		m.counted = merged(m.counted, samples)
	case PodsOmitted:
		m.omitted[reason] = merged(m.omitted[reason], samples)
	}
}

func (r *record) metricOf(labels gpu.Labels) *metricRecord {
	name, position := labels[MetricLabel], labels[PositionLabel]
	for _, m := range r.metrics {
		if m.name == name && m.position == position {
			return m
		}
	}
	m := &metricRecord{name: name, position: position, omitted: byReason{}}
	r.metrics = append(r.metrics, m)
	return m
}

func merged(held, more []gpu.Sample) []gpu.Sample {
	all := slices.Concat(held, more)
	slices.SortStableFunc(all, func(a, b gpu.Sample) int { return cmp.Compare(a.At, b.At) })
	return slices.CompactFunc(all, func(a, b gpu.Sample) bool { return a.At == b.At })
}

// usualGap is the median time between samples. It is 0 if there are too few to tell.
func usualGap(samples []gpu.Sample) time.Duration {
	var gaps []time.Duration
	for i := 1; i < len(samples); i++ {
		gaps = append(gaps, samples[i].At.Sub(samples[i-1].At))
	}
	if len(gaps) < 3 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/2]
}

// at returns a series' value in the nearest scrape. found says whether that is the scrape of that time.
func (r *record) at(samples []gpu.Sample, when gpu.Time) (value float64, found bool) {
	if len(samples) == 0 {
		return 0, false
	}
	nearest := window.Nearest(samples, when)
	return nearest.Value, nearest.At.Sub(when).Abs() <= r.interval/2
}

// inScrape is stricter than at. It never takes a sample from the scrape of another replica, which may have seen more or less.
func (r *record) inScrape(samples []gpu.Sample, when gpu.Time) (value float64, found bool) {
	value, found = r.at(samples, when)
	if !found || window.Nearest(r.sizes, window.Nearest(samples, when).At).At != when {
		return 0, false
	}
	return value, true
}

// countsAt returns the reasons that are in the scrape of that time, with their values.
func (r *record) countsAt(series byReason, when gpu.Time) map[string]int {
	counts := map[string]int{}
	for reason, samples := range series {
		if value, found := r.inScrape(samples, when); found && value > 0 {
			counts[reason] = int(value)
		}
	}
	return counts
}

func (r *record) has(samples []gpu.Sample, when gpu.Time) bool {
	_, found := r.at(samples, when)
	return found
}

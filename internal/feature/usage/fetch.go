package usage

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/past"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// A part holds its series and their points in memory. These bounds come to about 100 MiB.
const (
	maxSeries  = 40_000
	maxSamples = 2_000_000
)

// series is one utilization series at the request's instants.
type series struct {
	source *dialect.Source
	labels gpu.Labels
	origin gpu.Origin
	// samples are raw, and stamped with the instants.
	samples []gpu.Sample
}

// fetcher reads one part from the backend.
type fetcher struct {
	Request
	store *promql.Store
	// names are the backend's. They are nil if it does not list them.
	names []string
}

func newFetcher(ctx context.Context, store *promql.Store, r Request) *fetcher {
	names, _ := store.Names(ctx, time.Since(r.From)+time.Hour) // without them, every known name is asked for
	return &fetcher{Request: r, store: store, names: slices.Sorted(slices.Values(names))}
}

// lists reports whether the backend is known to have series of that name.
func (f *fetcher) lists(name string) bool { return slices.Contains(f.names, name) }

// sourcesOf returns those of a signal that the backend has.
func (f *fetcher) sourcesOf(signal gpu.Signal) []*dialect.Source {
	return past.Listed(f.store.Catalog.Sources(signal), f.names)
}

// cards returns the series of each card, the preferred source first. They reach one
// instant beyond the request, which shows whether a stay ends in silence.
func (f *fetcher) cards(ctx context.Context) (map[string][]*series, error) {
	cards := map[string][]*series{}
	var clusters promql.Clusters
	seriesCount, sampleCount := 0, 0
	isTooLarge := func() bool { return seriesCount > maxSeries || sampleCount > maxSamples }
	for _, source := range f.sourcesOf(gpu.Utilization) {
		err := f.store.Steps(ctx, source.Selector(), f.instant(0), f.instant(f.Points), f.Step, func(reply *querier.Series) {
			seriesCount++
			sampleCount += len(reply.Samples)
			if isTooLarge() {
				return
			}
			clusters.Add(reply)
			labels := reply.Labels()
			if origin, wanted := source.Origin(labels); wanted {
				key := cmp.Or(samples.CardKey(&origin), fmt.Sprint(origin.Owner.Ref, origin.Device.Index))
				cards[key] = append(cards[key], &series{source, labels, origin, f.onInstants(reply.Samples)})
			}
		})
		if isTooLarge() {
			return nil, wire.Error(http.StatusRequestEntityTooLarge, "usage can count %d GPU series at a time, and this cluster has more", maxSeries)
		}
		if err != nil {
			return nil, err
		}
	}
	if clusters.AreMixed() {
		return nil, promql.ErrMixedClusters
	}
	return cards, nil
}

func (f *fetcher) pointOf(at gpu.Time) int {
	return int(at.Wall().Sub(f.From).Round(f.Step)/f.Step) - 1
}

const longestLostScrape = 2 * time.Minute

// onInstants moves samples to the nearest instant, since a backend may round the times.
// If the instants are close, a single missing one is a lost scrape, and not a gap. It repeats the reading before it.
func (f *fetcher) onInstants(raw []gpu.Sample) []gpu.Sample {
	samples := make([]gpu.Sample, 0, len(raw))
	add := func(point int, value float64) {
		samples = append(samples, gpu.Sample{At: gpu.At(f.instant(point)), Value: value})
	}
	last := -1
	for _, sample := range raw {
		point := f.pointOf(sample.At)
		if point <= last || point > f.Points {
			continue
		}
		if len(samples) > 0 && point == last+2 && f.Step <= longestLostScrape {
			add(last+1, window.Newest(samples).Value)
		}
		add(point, sample.Value)
		last = point
	}
	return samples
}

// peaks returns each pod's highest reading of some sources in the part's time.
func (f *fetcher) peaks(ctx context.Context, sources []*dialect.Source) (map[gpu.Ref]float64, error) {
	peaks := map[gpu.Ref]float64{}
	for _, source := range sources {
		query := fmt.Sprintf("max_over_time(%s[%s])", source.Selector(), model.Duration(f.End().Sub(f.From)))
		err := f.store.Steps(ctx, query, f.End(), f.End(), f.Step, func(reply *querier.Series) {
			origin, wanted := source.Origin(reply.Labels())
			peak, possible := source.Convert(reply.Samples[0].Value)
			if wanted && possible {
				peaks[origin.Owner.Ref] = max(peaks[origin.Owner.Ref], peak)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return peaks, nil
}

// llmSources are those that only an LLM server has.
func (f *fetcher) llmSources() (sources []*dialect.Source) {
	demand, _ := gpu.LookupMetric(gpu.DemandMetric)
	for _, signal := range demand.Signals {
		sources = append(sources, f.sourcesOf(signal)...)
	}
	return slices.DeleteFunc(sources, func(source *dialect.Source) bool { return !offered.ShowsLLM(source) })
}

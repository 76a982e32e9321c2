package whatif

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// readHistory reads a workload's utilization. Its past pods are gone from the
// cluster, so they are found by the names that its controller gives them.
func readHistory(ctx context.Context, setup poller.Setup, workload env.Target, since time.Duration) (*trace.Trace, error) {
	pattern := regexp.QuoteMeta(workload.Name) + "-[b-df-hj-np-tv-xz24-9]{1,10}-[b-df-hj-np-tv-xz24-9]{5}"
	if workload.Kind == cluster.StatefulSet {
		pattern = regexp.QuoteMeta(workload.Name) + "-[0-9]+"
	}
	ours := regexp.MustCompile("^" + pattern + "$")
	pods := map[string][]trace.Reading{}
	for _, source := range setup.Catalog.Sources(gpu.Utilization) {
		found := podSamples{}
		for _, label := range source.Layout.PodLabels() {
			narrowed := *source
			narrowed.Match = append(slices.Clip(source.Match), dialect.Matcher{Label: label, Op: dialect.Regexp, Value: pattern})
			if err := setup.Backend.Range(ctx, narrowed.Selector(), since, func(s *querier.Series) {
				if origin, ok := source.Origin(s.Labels()); ok && origin.Owner.Namespace == workload.Namespace && ours.MatchString(origin.Owner.Name) {
					found.add(origin, source, s.Samples)
				}
			}); err != nil {
				return nil, fmt.Errorf("%w; %s", err, querier.FaultOf(err).NextStep())
			}
		}
		for pod := range found {
			if pods[pod] == nil { // else a preferred source has it
				pods[pod] = found.readings(pod)
			}
		}
	}
	if len(pods) == 0 {
		return nil, fmt.Errorf("no GPU utilization for the pods of %s in namespace %s in the last %s: check the name and -n, or run kubectl gpu doctor", workload, workload.Namespace, since)
	}
	return trace.FromPods(pods)
}

// podSamples holds each pod's utilization by time and device, so that a device scraped twice counts once.
type podSamples map[string]map[gpu.Time]map[gpu.Device]float64

func (p podSamples) add(origin gpu.Origin, source *dialect.Source, samples []gpu.Sample) {
	for _, sample := range samples {
		value, possible := source.Convert(sample.Value)
		if !possible {
			continue
		}
		if p[origin.Owner.Name] == nil {
			p[origin.Owner.Name] = map[gpu.Time]map[gpu.Device]float64{}
		}
		times := p[origin.Owner.Name]
		if times[sample.At] == nil {
			times[sample.At] = map[gpu.Device]float64{}
		}
		earlier, duplicate := times[sample.At][origin.Device]
		if !duplicate || attribution.CompareDuplicates(value, earlier) < 0 {
			times[sample.At][origin.Device] = value
		}
	}
}

func (p podSamples) readings(pod string) (readings []trace.Reading) {
	for at, devices := range p[pod] {
		readings = append(readings, trace.Reading{At: float64(at) / 1000, Load: gpu.Mean.Of(slices.Sorted(maps.Values(devices))) / 100})
	}
	return readings
}

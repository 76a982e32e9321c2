package forecast

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/memo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/hpalog"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/floor"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// The reasons why the floor is 0.
const (
	NoLoadMetric = "NoLoadMetric"
	ShortHistory = "ShortHistory"
	NoPattern    = "NoPattern"
)

// Explanation is a floor, and how it came about.
type Explanation struct {
	floor.Explanation
	target autoscalingv2.CrossVersionObjectReference
}

// Floors works out each workload's floor. It is safe for concurrent use.
//
// An HPA does not scale down while any of its metrics fails. So where the past gives no forecast, the value is 0.
// Where the past is not known there is no value, since a 0 could remove pods that were started for the peak.
type Floors struct {
	mirror    *cluster.Mirror
	histories *histories
	forecasts *memo.Cache[forecastKey, *Forecast]
}

type forecastKey struct {
	history *History
	lead    time.Duration
	zone    string
}

// NewFloors does not touch the network.
func NewFloors(mirror *cluster.Mirror, past *promql.Archive) *Floors {
	forecasts := memo.New[forecastKey, *Forecast](Refresh)
	forecasts.Weigh = func(*Forecast) int { return 1 }
	forecasts.MaxWeight = 10_000
	return &Floors{mirror: mirror, histories: newHistories(past), forecasts: forecasts}
}

// Explain works out the floor of a workload that an HPA scales.
func (f *Floors) Explain(ctx context.Context, resource schema.GroupResource, workload gpu.Ref, selector labels.Selector) (*Explanation, error) {
	options, err := ParseOptions(selector)
	if err != nil {
		return nil, wire.Error(http.StatusBadRequest, "%v", err)
	}
	autoscaler, err := f.autoscalerOf(resource, workload)
	if err != nil {
		return nil, err
	}
	x := &Explanation{target: autoscaler.Target}
	x.Lead.Duration = options.Lead
	position := hpalog.LoadMetricOf(autoscaler)
	if position < 0 {
		x.Problem = problems[NoLoadMetric]
		return x, nil
	}
	x.Of = autoscaler.Metrics[position].Name

	history, err := f.histories.get(ctx, historyKey{workload.Namespace, hpalog.WorkloadOf(autoscaler), x.Of})
	if errors.Is(err, errLoading) || errors.Is(err, errUnconfirmed) {
		return nil, wire.Error(http.StatusServiceUnavailable, "no %s: %v; try again in a minute", wire.ForecastMetric, err)
	}
	if errors.Is(err, promql.ErrMixedClusters) {
		x.Problem = serving.ProblemOf(gpu.MixedClusters)
		return x, nil
	}
	if err != nil {
		fault := querier.FaultOf(err)
		return nil, wire.Error(http.StatusServiceUnavailable, "no %s: its history cannot be read: %s; %s", wire.ForecastMetric, fault.Cause(), fault.NextStep())
	}
	learned, err := f.forecasts.Get(ctx, forecastKey{history, options.Lead, options.Zone.String()}, func(context.Context) (*Forecast, error) {
		return Learn(history, time.Now(), options), nil
	})
	if err != nil {
		return nil, err
	}
	x.Forecast = &floor.Test{Pattern: string(learned.Pattern), TestedDays: learned.TestedDays, Foreseen: learned.Foreseen}
	x.Value = min(learned.Floor(time.Now()), gpu.MaxValue)
	switch {
	case learned.LacksHistory():
		x.Problem = problems[ShortHistory]
	case learned.Pattern == "":
		x.Problem = problems[NoPattern]
	}
	return x, nil
}

var problems = map[string]*report.Problem{
	NoLoadMetric: {
		Reason:   NoLoadMetric,
		Cause:    "the HPA has neither gpu_demand nor gpu_utilization, so its load is not recorded",
		NextStep: "add one of them to the HPA",
	},
	ShortHistory: {
		Reason:   ShortHistory,
		Cause:    "less than three days of its load are recorded",
		NextStep: "wait for up to three days; kubectl gpu explain --since=1h shows whether the recording works",
	},
	NoPattern: {
		Reason:   NoPattern,
		Cause:    "in a test on the last week, its past days did not help with the rises of its load",
		NextStep: "do nothing, since the test is repeated each hour",
	},
}

func (f *Floors) autoscalerOf(resource schema.GroupResource, workload gpu.Ref) (*hpa.Autoscaler, error) {
	isLive := func(m hpa.Metric) bool { return m.Name != wire.ForecastMetric }
	for _, a := range f.mirror.Autoscalers(workload.Namespace) {
		plural, singular := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(a.Target.APIVersion, a.Target.Kind))
		isOfKind := resource.Resource == plural.Resource || resource.Resource == singular.Resource
		if !isOfKind || a.Target.Name != workload.Name || a.Namespace != workload.Namespace {
			continue
		}
		if !slices.ContainsFunc(a.Metrics, isLive) {
			return nil, wire.Error(http.StatusBadRequest, "%s is only a floor, and alone it would remove pods under load: add gpu_demand or gpu_utilization to the HPA", wire.ForecastMetric)
		}
		return a, nil
	}
	return nil, wire.Error(http.StatusNotFound, "no HPA scales %.64q %.253q, so it has no %s: name the HPA's own target in describedObject", resource.Resource, workload.Name, wire.ForecastMetric)
}

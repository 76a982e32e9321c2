package forecast

import (
	"math"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/metrics/pkg/apis/custom_metrics"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Listed lists the forecast for the built-in kinds that an HPA can scale. It works for the others too.
func Listed() []wire.Listed {
	var all []wire.Listed
	for _, kind := range kinds.WithRole[cluster.Kind](kinds.Replicas) {
		all = append(all, wire.Listed{GroupResource: kind.Resource().GroupResource(), Namespaced: true, Metric: wire.ForecastMetric})
	}
	return all
}

// MetricValue is a workload's floor as the API serves it.
func (x *Explanation) MetricValue(workload gpu.Ref) *custom_metrics.MetricValue {
	return &custom_metrics.MetricValue{
		DescribedObject: custom_metrics.ObjectReference{APIVersion: x.target.APIVersion, Kind: x.target.Kind, Namespace: workload.Namespace, Name: workload.Name},
		Metric:          custom_metrics.MetricIdentifier{Name: wire.ForecastMetric},
		Timestamp:       metav1.Now(),
		Value:           *resource.NewMilliQuantity(int64(math.Round(x.Value*1000)), resource.DecimalSI),
	}
}

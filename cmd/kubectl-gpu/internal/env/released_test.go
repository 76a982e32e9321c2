package env

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

func TestOldReportsAreCompleted(t *testing.T) {
	for _, test := range []struct {
		kind, metric, options string
		combine               gpu.Combine
		ceiling               float64
	}{
		{"Deployment", gpu.UtilizationMetric, "", gpu.Mean, 100},
		{"Deployment", gpu.UtilizationMetric, "pods=sum,gpus=max", gpu.Sum, 100},
		{"Pod", gpu.UtilizationMetric, "gpus=sum", gpu.Sum, 0},
		{"Node", gpu.UtilizationMetric, "gpus=mean,pods=sum", gpu.Sum, 100},
		{"Node", gpu.UtilizationMetric, "gpus=max,pods=sum", gpu.Max, 100},
		{"Node", gpu.DemandMetric, "gpus=max,pods=sum", gpu.Sum, 0},
	} {
		old := &report.Report{
			Adapter: report.Adapter{Metrics: []report.Metric{{Name: test.metric, Combine: gpu.Mean}}},
			Items:   []report.Item{{Values: map[string]report.Value{test.metric: {}}}},
		}
		completeOldReport(old, report.Request{Kind: test.kind, Options: test.options})
		combine, ceiling := old.Items[0].Values[test.metric].Combine, old.Adapter.Metrics[0].Ceiling
		if combine != test.combine || ceiling != test.ceiling || old.Adapter.ForAverageValue() != gpu.Sum {
			t.Errorf("%+v: got %+v", test, old)
		}
	}
}

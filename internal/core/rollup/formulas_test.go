package rollup

import (
	"slices"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

func TestEveryMetricIsComplete(t *testing.T) {
	catalog, err := dialect.NewCatalog(dialect.Choices{})
	if err != nil {
		t.Fatal(err)
	}
	histogram := gpu.Metric{Name: "a user's histogram", Unit: "any", Kind: gpu.Histogram, Combine: gpu.Mean}
	for _, metric := range append(gpu.Metrics(), histogram) {
		formula := FormulaOf(metric)
		if metric.Unit == "" || formula.compute == nil {
			t.Errorf("%s lacks its unit or its formula", metric.Name)
		}
		takesCombine := slices.Contains(formula.GPUs, metric.Combine) && slices.Contains(formula.Pods, metric.Combine)
		takesStat := slices.Contains(formula.Stats, window.Mean) || metric.Quantile > 0 // its quantile is its default
		if !takesCombine || !takesStat {
			t.Errorf("the formula of %s refuses its default options", metric.Name)
		}
		for _, signal := range metric.Signals {
			if len(catalog.Sources(signal)) == 0 {
				t.Errorf("no dialect has the signal %s of %s", signal, metric.Name)
			}
		}
	}
}

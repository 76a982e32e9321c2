package serving

import (
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

func TestOnlyAMissingSignalFromOutsideIsBlamedOnTheConfig(t *testing.T) {
	ofPods, _ := gpu.LookupMetric(gpu.UtilizationMetric)
	outside := ofPods
	outside.Scope = gpu.PerDeployment
	for _, c := range []struct {
		metric gpu.Metric
		reason gpu.Reason
		want   bool
	}{
		{outside, gpu.NoSeries, true},
		{outside, gpu.Stale, false},
		{ofPods, gpu.NoSeries, false},
	} {
		problem := report.Problem{Reason: string(c.reason), NextStep: c.reason.NextStep()}
		fitToSignal(&problem, c.metric)
		if strings.Contains(problem.NextStep, "the signal's object in the config file") != c.want {
			t.Errorf("%s with the scope %v: the next step is %q", c.reason, c.metric.Scope, problem.NextStep)
		}
	}
}

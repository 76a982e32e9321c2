package explain

import (
	"fmt"
	"io"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/floor"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// explainFloor covers the forecast. It reports whether the adapter has given a value.
func (a *analysis) explainFloor(m *Metric, asked env.HPAMetric) (bool, error) {
	x, err := env.Ask[floor.Explanation](a.ctx, a.env, a.Namespace, wire.ForecastRoute, asked.RuleRequest().Params())
	if err != nil {
		return false, a.unreadable(m, err)
	}
	m.Floor = x
	m.Unit = gpu.Percent
	m.Items = []report.Item{{Kind: string(asked.Object.Kind), Name: asked.Object.Name, Values: map[string]report.Value{m.Name: {Value: &x.Value}}}}
	a.Metrics = append(a.Metrics, m)
	if p := x.Problem; p != nil {
		a.Findings.Add(show.Note, p.Reason, fmt.Sprintf("%s is 0, because %s.", m.Name, p.Cause), p.NextStep)
	}
	if !asked.IsAveraged() {
		a.Findings.Add(show.Problem, hpa.SumWithValue, m.Name+" is a total, so a Value target runs to the maximum.", "use a target of type AverageValue")
	}
	return true, nil
}

func (m *Metric) printFloor(w io.Writer) {
	floor := m.Floor
	if floor.Problem != nil {
		fmt.Fprintln(w, "  There is no forecast, so the floor is 0.")
		return
	}
	fmt.Fprintf(w, "  On past days, the total %s reached %s in the coming %s.\n",
		show.Text(floor.Of), show.Amount(&floor.Value, m.Unit), model.Duration(floor.Lead.Duration))
	fmt.Fprintf(w, "  The pattern is %s. Tested on %s days, it had pods ready for %s%% of the steep rises.\n",
		show.Text(floor.Forecast.Pattern), show.Number(floor.Forecast.TestedDays, 1), show.Number(100*floor.Forecast.Foreseen, 0))
}

package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/autoscale"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// longWait is the scale-down window that a forecast must beat. It needs no history, and helps with any load that comes in bursts.
const longWait = 30 * time.Minute

// trial sets a forecast against the other ways to be ready. Each row is the cheapest target within --max-late, or else the least late.
type trial struct {
	Lead     string `json:"lead"`
	Plain    row    `json:"plain"`
	LongWait row    `json:"longWait"`
	Forecast row    `json:"forecast"`
	// Wins is set if the forecast does better than both others. The HPA then has it.
	Wins bool `json:"wins"`
}

// tryForecast plays the recommended metric and window again, with each target.
func (o *options) tryForecast(ctx context.Context, scenario *replay.Scenario, out *outcome) error {
	best := out.best
	if best.Metric == gpu.WaitingMetric {
		return errors.New("a forecast needs gpu_demand or gpu_utilization, and a queue did best here: add --metric=gpu_demand")
	}
	lead := autoscale.LeadFor(o.terms.ColdStart)
	var waiting, forecasting []replay.Policy
	for _, policy := range replay.Grid(best.Metric, []time.Duration{best.Window}, o.targets(best.Metric)) {
		withWait, withForecast := policy, policy
		withWait.Behavior = hpa.WithScaleDownWindow(longWait)
		withForecast.Lead = lead
		waiting, forecasting = append(waiting, withWait), append(forecasting, withForecast)
	}
	results, err := o.play(ctx, scenario, slices.Concat(waiting, forecasting))
	if err != nil {
		return err
	}
	bestWait, _ := replay.Recommend(results[:len(waiting)], o.maxLate/100)
	bestForecast, _ := replay.Recommend(results[len(waiting):], o.maxLate/100)
	winner, met := replay.Recommend([]replay.Result{best, bestWait, bestForecast}, o.maxLate/100)

	out.Forecast = &trial{
		Lead:     autoscale.ShortDuration(lead),
		Plain:    o.rowOf(best),
		LongWait: o.rowOf(bestWait),
		Forecast: o.rowOf(bestForecast),
		Wins:     winner.Lead > 0,
	}
	if out.Forecast.Wins {
		out.best, out.Recommended, out.Met, out.HPA = winner, o.rowOf(winner), met, o.hpaOf(winner)
	}
	return nil
}

func (t *trial) print(w io.Writer) {
	fmt.Fprintf(w, "\nWays to be ready for a rise. The forecast looks %s ahead, and is 0 for the first three days:\n", t.Lead)
	rows := table([]row{t.Plain, t.LongWait, t.Forecast})
	for i, way := range []string{"WITH", "nothing", "a scale-down window of 30m", "the forecast"} {
		rows[i] = append([]string{way}, rows[i]...)
	}
	show.Table(w, "", rows)
	if t.Wins {
		fmt.Fprintln(w, "The forecast does best, so the HPA below has it.")
	} else {
		fmt.Fprintln(w, "Another way meets --max-late at no higher cost, or is less late. So the HPA below leaves the forecast out.")
	}
}

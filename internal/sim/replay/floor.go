package replay

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
)

// floor is the forecast in a replay. Like the real one, it knows only the load that the adapter has recorded so far.
type floor struct {
	options forecast.Options
	history forecast.History
	// recent are the totals since the history's last reading.
	recent    []float64
	recordAt  time.Time
	forecast  *forecast.Forecast
	learnedAt time.Time
}

func (f *floor) record(second int, total float64) {
	now := clock(second).Wall()
	f.recent = append(f.recent, total)
	if now.Before(f.recordAt) {
		return
	}
	step := now.Truncate(forecast.Step)
	f.history.Add(step, trace.Mean(f.recent))
	f.recent = f.recent[:0]
	f.recordAt = step.Add(forecast.Step)
}

func (f *floor) at(second int) float64 {
	now := clock(second).Wall()
	if now.Sub(f.learnedAt) >= forecast.Refresh {
		f.forecast = forecast.Learn(&f.history, now, f.options)
		f.learnedAt = now
	}
	return f.forecast.Floor(now)
}

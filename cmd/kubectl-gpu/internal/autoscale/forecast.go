package autoscale

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// LeadFor is twice the time that a pod takes to start, because a peak does not come at the same minute each day.
func LeadFor(start time.Duration) time.Duration {
	return max(10*time.Minute, 2*start.Round(time.Minute))
}

// forecastMetric returns the metric whose total the adapter records as the load, or nil.
func (p *Plan) forecastMetric() *Metric {
	return cmp.Or(p.metric(gpu.DemandMetric), p.metric(gpu.UtilizationMetric))
}

func (p *Plan) forecastOptions() map[string]string {
	options := map[string]string{"lead": ShortDuration(max(0, p.Lead))}
	if p.Zone != "" {
		options["timezone"] = forecast.ZoneOption(p.Zone)
	}
	return options
}

// applyForecast fills in the lead from the workload's pods, where they can be read.
func (o *options) applyForecast(ctx context.Context) {
	if !o.forecast || o.plan.Lead != 0 {
		return
	}
	o.plan.Lead = forecast.DefaultLead
	if !o.HasCluster() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// The pods' start time changes from day to day, and a second run must not differ for that.
	if lead, found := o.existingLead(ctx); found && !o.overwrite {
		o.plan.Lead = lead
		return
	}
	if workload, err := o.Workload(ctx, o.plan.Workload); err == nil {
		if start, known := workload.StartTime(); known {
			o.plan.Lead = LeadFor(start)
		}
	}
}

func (o *options) existingLead(ctx context.Context) (lead time.Duration, found bool) {
	autoscaler, err := o.AutoscalerOf(ctx, o.plan.Workload)
	if err != nil || autoscaler == nil {
		return 0, false
	}
	for _, m := range hpa.Trim(autoscaler).Metrics {
		if m.Name == wire.ForecastMetric && m.Selector != nil {
			lead, err := time.ParseDuration(m.Selector.MatchLabels["lead"])
			return lead, err == nil
		}
	}
	return 0, false
}

func (o *options) checkForecast() error {
	p := &o.plan
	switch {
	case !o.forecast && (p.Lead != 0 || p.Zone != ""):
		return errors.New("--lead and --timezone go with --forecast")
	case !o.forecast:
		return nil
	case o.keda:
		return errors.New("--forecast does not work with --keda")
	case p.forecastMetric() == nil:
		return errors.New("--forecast goes with gpu_demand or gpu_utilization")
	}
	_, err := forecast.ParseOptions(labels.SelectorFromValidatedSet(p.forecastOptions()))
	return err
}

package autoscale

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// chosenMetric is one of the plan's metrics, with what the checks need to know of it.
type chosenMetric struct {
	*Metric
	asked askedMetric
	// traits has only a name for a rule's metric.
	traits gpu.Metric
	isRule bool
}

// chooseMetrics fills in the plan's metrics from the flags, and from the profile where they are silent.
func (o *options) chooseMetrics(ctx context.Context) ([]chosenMetric, error) {
	if err := o.asked.checkOrder(); err != nil {
		return nil, err
	}
	isLLM := o.profile == "llm" || o.isLLMServer(ctx)
	o.chooseProfile(isLLM)
	profileMetric, profileTarget, err := o.chooseForProfile(ctx)
	if err != nil {
		return nil, err
	}
	o.plan.Metrics = make([]Metric, len(o.asked.list))
	var chosen []chosenMetric
	for i, asked := range o.asked.list {
		m := chosenMetric{Metric: &o.plan.Metrics[i], asked: asked}
		m.Name = cmp.Or(asked.name, profileMetric)
		switch {
		case asked.target != nil:
			m.Target = asked.target.Value
		case m.Name == profileMetric:
			m.Target = profileTarget
		case m.Name == gpu.UtilizationMetric && len(o.asked.list) > 1:
			m.Target = hpa.UtilizationTarget
		default:
			m.Target = usualTargets[m.Name]
		}
		if err := o.resolve(ctx, &m); err != nil {
			return nil, err
		}
		m.Options = asked.options
		if !m.isRule {
			m.Options = labels.Merge(asked.options, o.optionFlags.of(m.Name))
		}
		o.warnOfMistakes(m, isLLM)
		chosen = append(chosen, m)
	}
	return chosen, nil
}

func (o *options) warnOfMistakes(m chosenMetric, isLLM bool) {
	if misleading, misleads := hpa.MisleadsOnLLMServer(m.traits); isLLM && misleads {
		fmt.Fprintf(o.ErrOut, "Warning: %s runs an LLM server. %s Leave out --profile and --metric to scale on gpu_demand.\n", o.plan.Workload, misleading.Why)
	}
	if len(m.traits.Signals) > 0 {
		if option, isRawLatency := hpa.GoalOptionFor(m.traits.Signals[0]); isRawLatency {
			fmt.Fprintf(o.ErrOut, "Warning: %s is a raw latency. %s Use --metric=gpu_demand with --%s instead.\n", m.Name, hpa.WhyRawLatencySwings, option)
		}
	}
	if m.traits.Unit == gpu.Percent && m.Target > 0 && m.Target <= 1 {
		fmt.Fprintf(o.ErrOut, "Warning: the target is %g%%. If you mean a ratio, write --target=%g%%.\n", m.Target, math.Round(100*m.Target))
	}
}

// resolve asks the adapter about a name that is not built in.
func (o *options) resolve(ctx context.Context, m *chosenMetric) error {
	if builtin, found := gpu.LookupMetric(m.Name); found {
		m.traits = builtin
		return nil
	}
	w := o.plan.Workload
	m.traits = gpu.Metric{Name: m.Name, Scope: gpu.PerPod}
	about, err := o.Report(ctx, report.Request{Namespace: w.Namespace, Metrics: []string{m.Name}})
	if env.IsUnknownMetric(err) && o.resolveRule(ctx, m) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, known := range about.Adapter.Metrics {
		if known.Name == m.Name && known.Object != "" {
			m.Outside = &env.Target{Kind: cluster.Kind(known.Object), Namespace: w.Namespace, Name: cmp.Or(o.object, w.Name)}
			m.Undivided = known.Combine != gpu.Sum
		}
	}
	return nil
}

// resolveRule reports whether a rule gives the name, for pods or else as an external metric.
func (o *options) resolveRule(ctx context.Context, m *chosenMetric) bool {
	isDefined := func(request promrules.Request) bool {
		x, err := o.ExplainRule(ctx, request)
		return err == nil && x.Metric != nil && x.Metric.Defined
	}
	external := promrules.Request{Namespace: o.plan.Workload.Namespace, Metric: m.Name, Series: m.asked.options.AsSelector()}
	ofPods := external
	ofPods.Resource = cluster.PodKind.Resource().GroupResource()
	if isDefined(ofPods) {
		m.isRule = true
	} else if isDefined(external) {
		m.isRule, m.External = true, true
	}
	return m.isRule
}

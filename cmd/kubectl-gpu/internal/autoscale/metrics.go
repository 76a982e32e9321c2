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
	// goalOption is set for a raw latency. It is the option of gpu_demand to use instead.
	goalOption string
}

// chooseMetrics fills in the plan's metrics from the flags, and from the profile where they are silent.
func (o *options) chooseMetrics(ctx context.Context) ([]chosenMetric, error) {
	o.asked.mergeRepeats()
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
	if m.goalOption != "" {
		fmt.Fprintf(o.ErrOut, "Warning: %s is a raw latency. %s Use --metric=gpu_demand with --%s instead.\n", m.Name, hpa.WhyRawLatencySwings, m.goalOption)
	}
	switch isDemand := m.Name == gpu.DemandMetric; {
	case m.Target <= 0, m.asked.target != nil && m.asked.target.isTime: // check has the word on these
	case m.traits.Unit == gpu.Percent && m.Target <= 1:
		fmt.Fprintf(o.ErrOut, "Warning: the target is %g%%. If you mean a ratio, write --target=%g%%.\n", m.Target, math.Round(100*m.Target))
	case isDemand && m.Target < hpa.LowestSaneTarget:
		fmt.Fprintf(o.ErrOut, "Warning: gpu_demand is a percentage, so a target of %g runs %.0f times the pods that the load needs. For a time, use --ttft.\n", m.Target, 100/m.Target)
	case isDemand && m.Target > 100:
		fmt.Fprintf(o.ErrOut, "Warning: a pod is full at a gpu_demand of 100, so a target of %g keeps the pods overloaded. Use %d or less.\n", m.Target, hpa.HighestTarget)
	}
}

// resolve asks the adapter about a name that is not built in.
func (o *options) resolve(ctx context.Context, m *chosenMetric) error {
	if builtin, found := gpu.LookupMetric(m.Name); found {
		m.traits = builtin
		if len(builtin.Signals) > 0 {
			m.goalOption, _ = hpa.GoalOptionFor(builtin.Signals[0])
		}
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
		if err != nil || x.Metric == nil || !x.Metric.Defined {
			return false
		}
		m.goalOption, _ = hpa.GoalOptionForRule(x.Metric.Series, x.Metric.Query)
		return true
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

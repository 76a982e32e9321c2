package autoscale

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/goal"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/grace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// refusals are the reasons why an autoscaler could not work.
type refusals []error

func (r *refusals) addIf(wrong bool, format string, args ...any) {
	if wrong {
		*r = append(*r, fmt.Errorf(format, args...))
	}
}

// checkOptionFlags comes before all else, so that a bad value is not refused a second time as an option.
func (o *options) checkOptionFlags() error {
	var r refusals
	f := o.optionFlags
	r.addIf(f.capacity < 0, "--capacity must be positive")
	r.addIf(f.tokenTime < 0 || f.tokenTime%time.Millisecond != 0, "--tpot must be a positive number of whole milliseconds, such as 50ms")
	r.addIf(o.flags.Changed("ttft") && (f.firstTokenTime <= 0 || f.firstTokenTime%time.Millisecond != 0), "--ttft must be a positive number of whole milliseconds, such as 2s")
	r.addIf(o.flags.Changed("percentile") && !(f.percentile > 0), "--percentile must be a percent of the requests, such as 95")
	r.addIf(f.window < 0 || f.window%time.Second != 0, "--window must be a positive number of whole seconds")
	return errors.Join(r...)
}

// check refuses an autoscaler that could not work, giving every reason at once.
func (o *options) check(metrics []chosenMetric) error {
	var r refusals
	for _, m := range metrics {
		o.checkMetric(&r, m)
	}
	p, f, activation := &o.plan, o.optionFlags, o.flags.Changed("activation")
	hasOutside := slices.ContainsFunc(p.Metrics, func(m Metric) bool { return m.Outside != nil })
	onlyRules := !slices.ContainsFunc(metrics, func(m chosenMetric) bool { return !m.isRule })
	r.addIf(p.Min < 0 || p.Max < max(1, p.Min), "--max must be at least 1 and at least --min, which must not be negative")
	r.addIf(activation && (!hasOutside || p.sleepsBehindGateway()), "--activation needs a signal from outside the pods: behind a gateway, any request wakes the workload")
	sleepsUnderKEDA := o.keda && p.Min == 0
	isValidThreshold := o.activation >= 0 // false for NaN too
	activationFits := sleepsUnderKEDA && isValidThreshold
	r.addIf(activation && !activationFits, "--activation goes with --keda and --min=0, and must not be negative")
	r.addIf(o.object != "" && !hasOutside, "--object goes with a signal from outside the pods")
	for _, flag := range slices.Sorted(maps.Keys(f.forDemand())) {
		r.addIf(p.metric(gpu.DemandMetric) == nil, "--%s goes with --profile=llm or --metric=gpu_demand", flag)
	}
	r.addIf(f.window != 0 && onlyRules, "--window does not apply to a rule's metric: its query sets the window")
	return errors.Join(append(r, o.checkForecast())...)
}

func (o *options) checkMetric(r *refusals, m chosenMetric) {
	query := rollup.Query{Metric: m.traits, GPUs: m.traits.Combine}
	if m.isRule {
		r.addIf(o.keda, "--keda does not work with %s, which is a rule's metric: use an HPA, or KEDA's own Prometheus scaler", m.Name)
	} else {
		query = o.checkOptions(r, m)
	}
	ceiling := rollup.Ceiling(query)
	r.addIf(m.traits.Kind.Counts(), "%s counts devices, and is not served for pods", m.Name)
	r.addIf(!(m.Target >= 0.001 && m.Target <= gpu.MaxValue), "give a --target above 0 for %s", m.Name)
	r.addIf(m.Target > 0 && !hpa.Stock().CanRise(m.Target, ceiling),
		"a target of %g can never scale up: %s stops at %g, and the HPA ignores 10%% over its target; use %g or less", m.Target, m.Name, ceiling, hpa.HighestTargetUnder(ceiling))
	if t := m.asked.target; t != nil {
		r.addIf(t.IsPercent && m.traits.Unit != gpu.Percent, "%s is not a percentage: write the --target without %%", m.Name)
		r.addIf(t.isTime && !m.isInSeconds(), "%s is not in seconds: write the --target as a number, or state a goal for an LLM server with --ttft", m.Name)
	}
	r.addIf(o.plan.Min == 0 && !m.needsNoPod() && m.Name != gpu.DemandMetric,
		"--min=0 needs a signal from outside the pods, or gpu_demand behind a gateway: with no pod there is no %s to wake the workload", m.Name)
}

// isInSeconds goes by the name where the adapter knows no unit. For a rule it takes the user's word.
func (m chosenMetric) isInSeconds() bool {
	if m.isRule {
		return true
	}
	if m.traits.Unit != "" {
		return m.traits.Unit == gpu.Seconds
	}
	isRate := strings.Contains(m.Name, "per_second")
	return strings.Contains(m.Name, "_seconds") && !isRate
}

// checkOptions reads them as the adapter will. Only the cluster knows the longest window.
func (o *options) checkOptions(r *refusals, m chosenMetric) rollup.Query {
	rules := timing.Default()
	rules.MaxWindow = math.MaxInt64
	query, err := rollup.ParseQuery(m.traits, labels.SelectorFromValidatedSet(m.Options), rules)
	if m.Name == gpu.DemandMetric && m.Options["percentile"] != "" && m.Options["ttft"] == "" {
		err = errors.New("--percentile applies only to the first token: add --ttft, or leave it out")
	}
	r.addIf(err != nil, "%w", err)
	r.addIf(labels.Conflicts(m.asked.options, o.optionFlags.of(m.Name)), "--options and a flag give %s two values for one option", m.Name)
	r.addIf(m.asked.options.Has("pods"), "leave out the option pods: this command chooses it to suit the target")
	return query
}

// checkWindow refuses only on the adapter's answer, since it may be installed later.
func (o *options) checkWindow(ctx context.Context, m chosenMetric) error {
	window, _ := time.ParseDuration(m.Options["window"])
	if window == 0 || m.isRule {
		return nil
	}
	about, err := o.Report(ctx, report.Request{Namespace: o.plan.Workload.Namespace})
	if err == nil && window > about.Adapter.MaxWindow.Duration {
		return fmt.Errorf("--window is over the adapter's limit of %s: shorten it, or raise the chart's maxWindow", ShortDuration(about.Adapter.MaxWindow.Duration))
	}
	return nil
}

// warnOfMeasurements says what the running pods show to be wrong.
func (o *options) warnOfMeasurements(ctx context.Context) {
	if !o.HasCluster() {
		return
	}
	var findings show.Findings
	grace.Check(ctx, o.Env, o.plan.Workload, &findings)
	for _, m := range o.plan.Metrics {
		if m.Name != gpu.DemandMetric || !hasGoal(m.Options) {
			continue
		}
		for _, capacity := range o.Capacities(ctx, o.plan.Workload, labels.Set(m.Options).String()) {
			goal.CheckReach(&findings, capacity)
		}
	}
	for _, f := range findings {
		fmt.Fprintf(o.ErrOut, "Warning: %s Next: %s.\n", f.Message, f.NextStep)
	}
}

// checkCluster refuses what only the cluster can show to be wrong.
func (o *options) checkCluster(ctx context.Context, metrics []chosenMetric) error {
	w := o.plan.Workload
	workload, err := o.Workload(ctx, w)
	if err != nil {
		return err
	}
	examples := workload.Examples()
	holdsDevice := func(pod corev1.Pod) bool { return cluster.TrimPod(&pod).HoldsDevice }
	lacksGPU := len(examples) > 0 && !slices.ContainsFunc(examples, holdsDevice)
	for _, m := range metrics {
		if m.traits.Scope.Hardware() && lacksGPU {
			return fmt.Errorf("%s would have no %s, because %s: %s", w, m.Name, gpu.NoGPU.Cause(), gpu.NoGPU.NextStep())
		}
		if err := o.checkWindow(ctx, m); err != nil {
			return err
		}
	}
	if err := o.checkWake(ctx, workload); err != nil {
		return err
	}
	if scaled := o.ScaledObjectFor(ctx, w); scaled != nil && (!o.keda || scaled.Name != w.Name) {
		return fmt.Errorf("scaledobject/%s already scales %s, and two autoscalers would stop each other: delete it first", scaled.Name, w)
	}
	client, _ := o.Client() // Workload has just used it
	hpas, err := client.AutoscalingV2().HorizontalPodAutoscalers(w.Namespace).List(ctx, metav1.ListOptions{})
	for _, other := range hpas.Items {
		if w.IsScaledBy(&other) && other.Name != o.ownHPAName() {
			return fmt.Errorf("hpa/%s already scales %s, and two would stop each other: delete it first", other.Name, w)
		}
	}
	return err
}

// ownHPAName is that of the HPA that comes from an earlier run of this command.
func (o *options) ownHPAName() string {
	if o.keda {
		return "keda-hpa-" + o.plan.Workload.Name
	}
	return o.plan.Workload.Name
}

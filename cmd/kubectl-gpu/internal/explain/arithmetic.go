package explain

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

func toleranceOf(autoscaler *autoscalingv2.HorizontalPodAutoscaler) hpa.Tolerance {
	tolerance := hpa.Stock()
	if behavior := autoscaler.Spec.Behavior; behavior != nil {
		for rules, value := range map[*autoscalingv2.HPAScalingRules]*float64{behavior.ScaleUp: &tolerance.Up, behavior.ScaleDown: &tolerance.Down} {
			if rules != nil && rules.Tolerance != nil {
				*value = rules.Tolerance.AsApproximateFloat64()
			}
		}
	}
	return tolerance
}

func (a *analysis) explainMetric(spec autoscalingv2.MetricSpec, scale *autoscalingv1.Scale, tolerance hpa.Tolerance) error {
	var id autoscalingv2.MetricIdentifier
	var target autoscalingv2.MetricTarget
	request := report.Request{Namespace: a.Namespace}
	switch {
	case spec.Pods != nil:
		id, target, request.Kind, request.LabelSelector = spec.Pods.Metric, spec.Pods.Target, string(cluster.PodKind), scale.Status.Selector
	case spec.Object != nil:
		id, target, request.Kind, request.Name = spec.Object.Metric, spec.Object.Target, spec.Object.DescribedObject.Kind, spec.Object.DescribedObject.Name
		if request.Kind == string(cluster.Node) {
			request.Namespace = ""
		}
	default:
		a.Findings.Add(show.Note, "OtherMetric", fmt.Sprintf("The HPA also has a metric of type %s, which is not this adapter's. The highest wish wins.", spec.Type), "see kubectl describe hpa")
		return nil
	}
	goal := cmp.Or(target.Value, target.AverageValue)
	if target.Type == autoscalingv2.AverageValueMetricType {
		goal = cmp.Or(target.AverageValue, goal)
	}
	m := &Metric{Name: id.Name, Target: new(float64(goal.MilliValue()) / 1000)}
	if id.Selector != nil {
		selector, err := metav1.LabelSelectorAsSelector(id.Selector)
		if err != nil {
			return err
		}
		m.Options = selector.String()
	}
	if err := a.read(m, request); err != nil {
		return a.unreadable(m, err)
	}
	if m.info.Left {
		a.Findings.Add(show.Note, "LeftMetric", "The HPA gets "+m.Name+" from the other adapter. The values here are what this one would serve.", "compare the two, then take the name out of forwarding.leaveMetrics")
	}
	a.checkValues(m)
	a.checkTarget(m, spec.Object != nil, target.Type, tolerance)
	if spec.Pods != nil {
		a.proposeForPods(m, tolerance)
	} else if len(m.Items) == 1 && m.Items[0].Values[m.Name].Value != nil {
		a.proposeForObject(m, target.Type, int(scale.Status.Replicas), tolerance)
	}
	return nil
}

// unreadable turns the errors that are the HPA's own into findings.
func (a *analysis) unreadable(m *Metric, err error) error {
	switch {
	case errors.Is(err, env.ErrNoAdapter):
		a.Findings.Add(show.Problem, "NoAdapter", "gpu-metrics-adapter does not answer.", "run kubectl gpu doctor")
	case env.IsUnknownMetric(err):
		if about, _ := a.env.Report(a.ctx, report.Request{Namespace: a.Namespace}); about != nil && about.Adapter.Forwarding {
			a.Findings.Add(show.Note, "OtherMetric", m.Name+" is forwarded to the other adapter.", "see kubectl describe hpa")
		} else {
			a.Findings.Add(show.Problem, "UnknownMetric", err.Error()+".", "correct the metric's name in the HPA")
		}
	case apierrors.IsBadRequest(err):
		a.Findings.Add(show.Problem, "BadOption", m.Name+": "+err.Error()+".", "correct the metric's selector or object in the HPA")
	default:
		return err
	}
	return nil
}

func (a *analysis) checkTarget(m *Metric, onObject bool, kind autoscalingv2.MetricTargetType, tolerance hpa.Tolerance) {
	options, _ := labels.ConvertSelectorToLabelsMap(m.Options) // the adapter has accepted them
	combine := cmp.Or(gpu.Combine(options["pods"]), m.info.Combine)
	if m.info.Object != "" {
		combine = cmp.Or(gpu.Combine(options["gpus"]), m.info.Combine)
	} else if m.request.Kind == string(cluster.Node) {
		combine = cmp.Or(gpu.Combine(options["gpus"]), combine)
	}
	total, averaged := onObject && combine == gpu.Sum, kind == autoscalingv2.AverageValueMetricType
	if onObject && averaged && !total {
		a.Findings.Add(show.Problem, "MeanWithAverageValue",
			fmt.Sprintf("An AverageValue target divides by the replicas, but %s is already a %s, so the workload stays too small.", m.Name, combine),
			"add pods: sum to the metric's selector.matchLabels, or use a target of type Value")
	}
	if total && !averaged && m.info.Object == "" && m.Unit == gpu.Percent {
		a.Findings.Add(show.Problem, "SumWithValue", "A sum does not fall as replicas are added, so a Value target runs to the maximum or the minimum.", "use a target of type AverageValue")
	}
	if m.Unit == gpu.Percent && m.Name != gpu.DemandMetric && options["gpus"] != string(gpu.Sum) && (!total || averaged) && !tolerance.CanRise(*m.Target, 100) {
		a.Findings.Add(show.Problem, "UnreachableTarget",
			fmt.Sprintf("%s stops at 100 and the HPA ignores %g%% over its target, so a target of %g can never scale up.", m.Name, 100*tolerance.Up, *m.Target),
			"lower the target, to 80 or less")
	}
	if m.Unit == gpu.Percent && *m.Target <= 1 {
		a.Findings.Add(show.Warning, "RatioTarget", fmt.Sprintf("%s runs from 0 to 100, and the target is %g.", m.Name, *m.Target), "if that is a ratio, multiply it by 100")
	}
}

func (a *analysis) proposeForPods(m *Metric, tolerance hpa.Tolerance) {
	seen, values := hpa.Pods{Replicas: a.Autoscaler.Replicas}, m.podValues()
	for _, pod := range a.pods {
		switch value := values[pod.Name].Value; {
		case pod.DeletionTimestamp != nil, pod.Status.Phase == corev1.PodFailed:
		case pod.Status.Phase == corev1.PodPending:
			seen.Pending++
		case value == nil:
			seen.Missing++
		default:
			seen.Values = append(seen.Values, *value)
		}
	}
	if len(seen.Values) == 0 {
		m.say("With no value, the HPA shows <unknown> and holds its count.")
		return
	}
	p := seen.Propose(*m.Target, tolerance)
	m.say("The mean of %s is %s, which is %.2f times the target.", show.Count(len(seen.Values), "pod"), show.Amount(&p.Mean, m.Unit), p.Ratio)
	if p.Filled > 0 {
		m.say("To be cautious the HPA counts %s without a value as %s, which makes that %.2f.", show.Count(p.Filled, "pod"), show.Amount(&p.Fill, m.Unit), p.Adjusted)
	}
	m.conclude(p.Replicas, p.Held, fmt.Sprintf("%.2f x %d", p.Adjusted, len(seen.Values)+p.Filled))
}

func (a *analysis) proposeForObject(m *Metric, kind autoscalingv2.MetricTargetType, running int, tolerance hpa.Tolerance) {
	value := m.Items[0].Values[m.Name].Value
	wish, ratio := *value / *m.Target, *value / *m.Target
	sum := show.Amount(value, m.Unit) + " / " + show.Amount(m.Target, m.Unit)
	switch ready := len(slices.DeleteFunc(slices.Clone(a.pods), func(pod corev1.Pod) bool { return cluster.TrimPod(&pod).State != cluster.Ready })); {
	case a.Autoscaler.Replicas == 0:
		ratio = math.Inf(1)
	case kind == autoscalingv2.AverageValueMetricType:
		ratio /= float64(running)
	default:
		wish, sum = ratio*float64(ready), fmt.Sprintf("%s x %d ready", sum, ready)
	}
	if tolerance.Within(ratio) {
		wish = float64(a.Autoscaler.Replicas)
	}
	m.conclude(int(math.Ceil(wish)), tolerance.Within(ratio), sum)
}

func (m *Metric) say(format string, args ...any) {
	m.Arithmetic = append(m.Arithmetic, fmt.Sprintf(format, args...))
}

func (m *Metric) conclude(replicas int, held bool, sum string) {
	if m.Proposed = &replicas; held {
		m.say("That is no clear reason to change, so it stays at %s.", show.Count(replicas, "replica"))
	} else {
		m.say("It asks for ceil(%s) = %s.", sum, show.Count(replicas, "replica"))
	}
}

func (a *analysis) checkLimits(autoscaler *autoscalingv2.HorizontalPodAutoscaler) {
	wish, bounds := -1, a.Autoscaler
	for _, m := range a.Metrics {
		wish = max(wish, *cmp.Or(m.Proposed, new(-1)))
	}
	if wish > bounds.Max {
		a.Findings.Add(show.Warning, "AtMaximum", fmt.Sprintf("The load asks for %d replicas, and maxReplicas is %d.", wish, bounds.Max), "raise maxReplicas, if there are GPUs for more")
	}
	for _, c := range autoscaler.Status.Conditions {
		switch c.Reason {
		case "ScaleDownStabilized", "ScaleUpStabilized", "ScaleUpLimit", "ScaleDownLimit":
			a.Findings.Add(show.Note, c.Reason, "The HPA's behavior slows it: "+c.Message+".", "wait, or change spec.behavior")
		case "AmbiguousSelector":
			a.Findings.Add(show.Problem, c.Reason, "The HPA is stopped: "+c.Message+".", "delete one of the HPAs")
		case "ScalingDisabled":
			a.Findings.Add(show.Warning, c.Reason, "The workload was scaled to zero by hand, which pauses the HPA.", "scale it to 1")
		}
	}
}

package explain

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// explainMetric asks the adapter for one of an HPA's metrics, and runs the checks on the answer.
func (a *analysis) explainMetric(spec autoscalingv2.MetricSpec, scale *autoscalingv1.Scale, tolerance hpa.Tolerance) error {
	var id autoscalingv2.MetricIdentifier
	var request report.Request
	var g goal
	switch {
	case spec.Pods != nil:
		id = spec.Pods.Metric
		request = report.Request{Namespace: a.Namespace, Kind: string(cluster.PodKind), LabelSelector: scale.Status.Selector}
		g = newGoal(spec.Pods.Target, false, tolerance)
	case spec.Object != nil:
		id = spec.Object.Metric
		request = objectRequest(a.Namespace, spec.Object.DescribedObject)
		g = newGoal(spec.Object.Target, true, tolerance)
	default:
		message := fmt.Sprintf("The HPA also has a metric of type %s, which is not this adapter's. The highest wish wins.", spec.Type)
		a.Findings.Add(show.Note, "OtherMetric", message, "see kubectl describe hpa")
		return nil
	}

	m := &Metric{Name: id.Name, Target: &g.target}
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
		a.Findings.Add(show.Note, "LeftMetric", "The HPA gets "+m.Name+" from the other adapter. The values here are what this one would serve.",
			"compare the two, then take the name out of forwarding.leaveMetrics")
	}
	if len(m.Items) == 0 && scale.Spec.Replicas > 0 && m.adapter.Problem == nil {
		a.Findings.Add(show.Problem, "NothingToRead", "There is no object to read "+m.Name+" from.",
			"check the HPA's describedObject, and that the workload has pods")
	}
	checkValues(&a.Findings, m)
	checkGoal(&a.Findings, m, g)
	m.propose(g, workload{replicas: int(scale.Spec.Replicas), existing: int(scale.Status.Replicas), pods: a.pods})
	return nil
}

func objectRequest(namespace string, object autoscalingv2.CrossVersionObjectReference) report.Request {
	if object.Kind == string(cluster.Node) {
		namespace = ""
	}
	return report.Request{Namespace: namespace, Kind: object.Kind, Name: object.Name}
}

// read fetches a metric's values and the trends beside them, and adds it to the explanation.
func (a *analysis) read(m *Metric, request report.Request) error {
	request.Metrics = []string{m.Name}
	request.Options = m.Options
	request.Detail = true
	result, err := a.env.Report(a.ctx, request)
	if err != nil {
		return err
	}
	m.take(result)
	for _, text := range result.Warnings {
		a.Findings.Add(show.Warning, "IgnoredOption", "In the metric's selector, "+text+".", "remove the option")
	}
	a.Metrics = append(a.Metrics, m)

	if m.adapter.Problem != nil || len(m.servedPods()) == 0 {
		return nil
	}
	if _, misleads := misleadingOnLLM[m.info.Signal]; misleads && !m.allServed(hasTerms) {
		m.onLLMServer = a.env.RunsLLMServer(a.ctx, request)
	}
	request.Options = "window=" + min(10*time.Minute, m.adapter.MaxWindow.Duration).String()
	m.power = a.trends(request, gpu.PowerMetric)
	if m.info.Signal == gpu.MemoryUsed {
		m.memoryFill = a.trends(request, gpu.MemoryUtilizationMetric)
	}
	return nil
}

func (m *Metric) take(result *report.Report) {
	m.adapter = result.Adapter
	m.Items = result.Items
	if i := slices.IndexFunc(m.adapter.Metrics, func(info report.Metric) bool { return info.Name == m.Name }); i >= 0 {
		m.info = m.adapter.Metrics[i]
		m.Unit = m.info.Unit
	}
}

// trends returns each pod's history of another metric. It is a hint beside the main answer, so an error just gives none.
func (a *analysis) trends(request report.Request, metric string) trends {
	request.Metrics = []string{metric}
	result, err := a.env.Report(a.ctx, request)
	if err != nil {
		return nil
	}
	found := trends{}
	for pod, value := range (&Metric{Name: metric, Items: result.Items}).podValues() {
		found[pod] = value.History
	}
	return found
}

// unreadable turns the errors that are the HPA's own into findings.
func (a *analysis) unreadable(m *Metric, err error) error {
	switch {
	case errors.Is(err, env.ErrNoAdapter):
		a.Findings.Add(show.Problem, "NoAdapter", "gpu-metrics-adapter does not answer.", "run kubectl gpu doctor")
	case env.IsUnknownMetric(err) && a.adapterForwards():
		a.Findings.Add(show.Note, "OtherMetric", m.Name+" is forwarded to the other adapter.", "see kubectl describe hpa")
	case env.IsUnknownMetric(err):
		a.Findings.Add(show.Problem, "UnknownMetric", err.Error()+".", "correct the metric's name in the HPA")
	case apierrors.IsBadRequest(err) && a.needsNewerAdapter(m):
		a.Findings.Add(show.Problem, "BadOption", m.Name+": the adapter is too old for pods: total.", "upgrade the adapter, or use pods: sum")
	case apierrors.IsBadRequest(err):
		a.Findings.Add(show.Problem, "BadOption", m.Name+": "+err.Error()+".", "correct the metric's selector or object in the HPA")
	default:
		return err
	}
	return nil
}

func (a *analysis) adapterForwards() bool {
	about, err := a.env.Report(a.ctx, report.Request{Namespace: a.Namespace})
	return err == nil && about.Adapter.Forwarding
}

// needsNewerAdapter reports whether a metric asks for pods: total, and the adapter does not have it.
func (a *analysis) needsNewerAdapter(m *Metric) bool {
	if !strings.Contains(m.Options, "pods=total") {
		return false
	}
	about, err := a.env.Report(a.ctx, report.Request{Namespace: a.Namespace})
	return err == nil && !slices.Contains(about.Adapter.PodCombines, gpu.Total)
}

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
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// explainMetric asks the adapter for one of an HPA's metrics, and runs the checks on the answer.
func (a *analysis) explainMetric(spec autoscalingv2.MetricSpec, scale *autoscalingv1.Scale, tolerance hpa.Tolerance) error {
	asked, err := a.env.MetricOf(a.Namespace, spec, scale.Status.Selector)
	switch {
	case errors.Is(err, env.ErrResourceMetric):
		a.noteOtherMetric(spec.Type)
		return nil
	case meta.IsNoMatchError(err):
		a.Findings.Add(show.Problem, "NothingToRead", fmt.Sprintf("There is no object to read %s from: %v.", asked.Name, err),
			"correct the kind and the apiVersion of the HPA's describedObject")
		return nil
	case err != nil:
		return err
	}
	target := hpaTarget{value: asked.TargetValue(), onObject: !asked.IsPerPod(), averaged: asked.IsAveraged(), tolerance: tolerance}
	m := &Metric{Name: asked.Name, Options: asked.Selector.String(), Target: &target.value, isPerPod: asked.IsPerPod(), workload: scale.Name}

	isForecast := m.Name == wire.ForecastMetric // all that is known without the adapter's word
	// If this fails, reading a built-in metric fails in the same way, and says why.
	if rules, err := a.env.ExplainRule(a.ctx, asked.RuleRequest()); err == nil {
		isOldAdapter := rules.Metric.Problem != nil && !rules.Metric.Defined
		isForecast = rules.Metric.Forecast || isForecast && isOldAdapter
		m.unlisted = rules.Metric.Problem
		if rules.Metric.Forecast && rules.Metric.Left {
			a.noteLeft(m.Name)
		}
		if rules.Metric.Defined {
			a.explainRule(m, rules.Metric, asked.IsPerPod())
			checkRawLatency(&a.Findings, m)
		}
	}
	switch {
	case asked.Object == nil && m.Rule == nil:
		a.noteOtherMetric(spec.Type)
		a.noteUnlisted(m)
		return nil
	case asked.Object == nil:
		a.checkExternalIsRegistered()
	case isForecast:
		if hasValue, err := a.explainFloor(m, asked); !hasValue {
			return err
		}
	case m.Rule == nil:
		if err := a.read(m, asked.Request()); err != nil {
			return a.unreadable(m, err)
		}
		if m.info.Left && !rollup.AsksForBuiltin(asked.Selector) {
			a.noteLeft(m.Name)
		}
		a.checkBuiltin(m, target, scale)
	}
	m.propose(target, workload{replicas: int(scale.Spec.Replicas), existing: int(scale.Status.Replicas), pods: a.pods})
	return nil
}

func (a *analysis) checkBuiltin(m *Metric, target hpaTarget, scale *autoscalingv1.Scale) {
	awaitsFirstPod := m.isPerPod && a.Autoscaler.Min == 0
	shouldHaveObjects := scale.Spec.Replicas > 0 && !awaitsFirstPod
	adapterFoundNone := m.adapter.Problem == nil && len(m.Items) == 0
	if shouldHaveObjects && adapterFoundNone {
		a.Findings.Add(show.Problem, "NothingToRead", "There is no object to read "+m.Name+" from.",
			"check the HPA's describedObject, and that the workload has pods")
	}
	checkValues(&a.Findings, m)
	checkTarget(&a.Findings, m, target)
	checkRawLatency(&a.Findings, m)
}

func (a *analysis) noteOtherMetric(kind autoscalingv2.MetricSourceType) {
	message := fmt.Sprintf("The HPA has a metric of type %s that this adapter does not have. It follows the metric that asks for the most pods.", kind)
	a.Findings.Add(show.Note, "OtherMetric", message, "see kubectl describe hpa")
}

func (a *analysis) noteLeft(metric string) {
	a.Findings.Add(show.Note, "LeftMetric", "The HPA gets "+metric+" from the other adapter. The values here are what this one would serve.",
		"compare the two with kubectl gpu migrate, then take the name out of forwarding.leaveMetrics")
}

// noteUnlisted says why a rule that could give a name does not.
func (a *analysis) noteUnlisted(m *Metric) {
	if p := m.unlisted; p != nil && p.Reason != promrules.NoRule {
		a.Findings.Add(show.Warning, p.Reason, fmt.Sprintf("No rule gives %s now: %s.", m.Name, p.Cause), p.NextStep)
	}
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
	if _, misleads := hpa.OnLLMServer[m.info.Signal]; misleads && !m.allServed(hasTerms) {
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
	m.Attainment = result.Attainment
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
	var adapter report.Adapter
	if about, err := a.env.Report(a.ctx, report.Request{Namespace: a.Namespace}); err == nil {
		adapter = about.Adapter
	}
	lacksTotal := strings.Contains(m.Options, "pods=total") && adapter.ForAverageValue() != gpu.Total
	switch {
	case errors.Is(err, env.ErrNoAdapter):
		a.Findings.Add(show.Problem, "NoAdapter", "gpu-metrics-adapter does not answer.", "run kubectl gpu doctor")
	case env.IsUnknownMetric(err) && adapter.Forwarding:
		a.Findings.Add(show.Note, "OtherMetric", m.Name+" is forwarded to the other adapter.", "see kubectl describe hpa")
		a.noteUnlisted(m)
	case env.IsUnknownMetric(err):
		a.Findings.Add(show.Problem, "UnknownMetric", err.Error()+".", "correct the metric's name in the HPA")
		a.noteUnlisted(m)
	case apierrors.IsBadRequest(err) && lacksTotal:
		a.Findings.Add(show.Problem, "BadOption", m.Name+": the adapter is too old for pods: total.", "upgrade the adapter, or use pods: sum")
	case apierrors.IsBadRequest(err):
		a.Findings.Add(show.Problem, "BadOption", m.Name+": "+err.Error()+".", "correct the metric's selector or object in the HPA")
	case apierrors.IsNotFound(err), apierrors.IsServiceUnavailable(err):
		a.Findings.Add(show.Problem, "NothingToRead", "No "+m.Name+": "+err.Error()+".", "check the HPA's describedObject")
	default:
		return err
	}
	return nil
}

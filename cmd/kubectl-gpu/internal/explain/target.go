package explain

import (
	"fmt"
	"math"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// hpaTarget is what an HPA wants of one metric.
type hpaTarget struct {
	value float64
	// onObject is set for a metric of type Object, and averaged for a target of type AverageValue.
	onObject, averaged bool
	tolerance          hpa.Tolerance
}

func toleranceOf(autoscaler *autoscalingv2.HorizontalPodAutoscaler) hpa.Tolerance {
	behavior := autoscaler.Spec.Behavior
	if behavior == nil {
		return hpa.Stock()
	}
	of := func(rules *autoscalingv2.HPAScalingRules) float64 {
		if rules == nil || rules.Tolerance == nil {
			return hpa.DefaultTolerance
		}
		return rules.Tolerance.AsApproximateFloat64()
	}
	return hpa.Tolerance{Up: of(behavior.ScaleUp), Down: of(behavior.ScaleDown)}
}

const ratioTarget = "RatioTarget"

// checkTarget finds the targets that cannot work with the value that the adapter serves.
func checkTarget(findings *show.Findings, m *Metric, target hpaTarget) {
	var combine gpu.Combine
	if target.onObject && len(m.Items) == 1 {
		combine = m.Items[0].Values[m.Name].Combine
	}
	if combine != "" {
		checkCombine(findings, m, target, combine)
	}

	isPerPod := !measure.AddsUp(combine) || target.averaged
	if isPerPod && !target.tolerance.CanRise(target.value, m.info.Ceiling) {
		const message = "%s stops at %g and the HPA ignores %g%% over its target, so a target of %g can never scale up."
		highestThatRises := math.Ceil(m.info.Ceiling/(1+target.tolerance.Up)) - 1
		findings.Add(show.Problem, "UnreachableTarget", fmt.Sprintf(message, m.Name, m.info.Ceiling, 100*target.tolerance.Up, target.value),
			fmt.Sprintf("lower the target, to %g or less", min(hpa.HighestTargetUnder(m.info.Ceiling), highestThatRises)))
	}
	if m.Unit == gpu.Percent && target.value <= 1 {
		findings.Add(show.Warning, ratioTarget, fmt.Sprintf("%s runs from 0 to 100, and the target is %g.", m.Name, target.value),
			"if that is a ratio, multiply it by 100")
	}
}

// checkCombine compares an Object metric's type of target with how its value was combined.
func checkCombine(findings *show.Findings, m *Metric, target hpaTarget, combine gpu.Combine) {
	fromPods := m.info.Object == ""
	mistake := hpa.ObjectMetric{Unit: m.Unit, AddsUp: measure.AddsUp(combine), FromPods: fromPods, Averaged: target.averaged}.Mistake()
	tooLowToDivide := combine == gpu.Sum && m.Unit == gpu.Percent && m.hasCopies()
	switch {
	case mistake == hpa.MeanWithAverageValue:
		option := "gpus: sum"
		if fromPods {
			option = fmt.Sprint("pods: ", m.adapter.ForAverageValue())
		}
		findings.Add(show.Problem, mistake,
			fmt.Sprintf("An AverageValue target divides by the replicas, but %s is already a %s, so the workload stays too small.", m.Name, combine),
			"add "+option+" to the metric's selector.matchLabels")
	case target.averaged && tooLowToDivide:
		findings.Add(show.Problem, "SharedCardInSum",
			"Some pods share a GPU, and a sum counts that GPU once. An AverageValue target divides it among them, so the workload stays too small.",
			fmt.Sprint("change the option to pods: ", gpu.Total))
	case mistake == hpa.SumWithValue:
		findings.Add(show.Problem, mistake,
			"A sum does not fall as replicas are added, so a Value target runs to the maximum or the minimum.",
			"use a target of type AverageValue")
	}
}

func (m *Metric) hasCopies() bool {
	for _, value := range m.podValues() {
		for _, device := range value.Devices {
			if device.Sharing == string(attribution.Copy) {
				return true
			}
		}
	}
	return false
}

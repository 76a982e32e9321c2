package hpa

import (
	"cmp"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Autoscaler is the part of a real HPA that the adapter keeps. It is immutable once it is shared.
type Autoscaler struct {
	gpu.Ref
	Target  autoscalingv2.CrossVersionObjectReference
	Metrics []Metric
	// Desired is the size that the HPA has last asked for. While it asks for none, that is Current.
	Min, Max, Current, Desired int32
	// LastChange is zero if it has never resized its target.
	LastChange time.Time
	// LastResize is nil if the status of LastChange was not seen.
	LastResize *Resize
	// Limits are the reasons of the conditions that keep it from following its metrics, such as TooManyReplicas.
	Limits []string
	// HasStatus is false until the controller has looked at it.
	HasStatus bool
}

// Resize has the sizes around a change that the HPA made. If Left and Found differ, something else had set the size.
type Resize struct {
	// Left is the size after the controller's sync before. Found is the size that it found, and Set the one that it set.
	Left, Found, Set int32
}

// Metric is one entry of an HPA's metrics.
type Metric struct {
	autoscalingv2.MetricIdentifier
	Type autoscalingv2.MetricSourceType
	// Object is set for the type Object.
	Object   autoscalingv2.CrossVersionObjectReference
	Target   float64
	Averaged bool
	// Value is what the controller last compared with the target. It is nil if it got none.
	Value *float64
	// ValueAtChange is what it had at LastChange. It is nil if that was not seen.
	ValueAtChange *float64
}

// IsCustom reports whether the metric comes from custom.metrics.k8s.io.
func (m Metric) IsCustom() bool {
	return m.Type == autoscalingv2.PodsMetricSourceType || m.Type == autoscalingv2.ObjectMetricSourceType
}

// FailedGetScale is the reason of an HPA that cannot read its workload's size. The sizes and values in its status are then old.
const FailedGetScale = "FailedGetScale"

// Trim keeps what the adapter uses.
func Trim(h *autoscalingv2.HorizontalPodAutoscaler) *Autoscaler {
	a := &Autoscaler{
		Ref:       gpu.Ref{Namespace: h.Namespace, Name: h.Name},
		Target:    h.Spec.ScaleTargetRef,
		Min:       *cmp.Or(h.Spec.MinReplicas, new(int32(1))),
		Max:       h.Spec.MaxReplicas,
		Current:   h.Status.CurrentReplicas,
		Desired:   h.Status.DesiredReplicas,
		HasStatus: len(h.Status.Conditions) > 0,
	}
	if h.Status.LastScaleTime != nil {
		a.LastChange = h.Status.LastScaleTime.Time
	}
	a.readConditions(h)
	valuesAreOld := slices.Contains(a.Limits, FailedGetScale)
	for i, spec := range h.Spec.Metrics {
		m := metricOf(spec)
		if i < len(h.Status.CurrentMetrics) && !valuesAreOld {
			m.Value = m.valueIn(h.Status.CurrentMetrics[i])
			a.dropDivisionByZero(&m)
		}
		a.Metrics = append(a.Metrics, m)
	}
	return a
}

// Stopped returns the condition that says why the controller does not scale at all, or nil.
func Stopped(h *autoscalingv2.HorizontalPodAutoscaler) *autoscalingv2.HorizontalPodAutoscalerCondition {
	for i, c := range h.Status.Conditions {
		mustBeTrue := c.Type == autoscalingv2.ScalingActive || c.Type == autoscalingv2.AbleToScale
		if mustBeTrue && c.Status == corev1.ConditionFalse {
			return &h.Status.Conditions[i]
		}
	}
	return nil
}

// IsOnlyALimit reports whether a condition's reason bounds or slows an HPA that has its values.
func IsOnlyALimit(reason string) bool {
	return strings.HasPrefix(reason, "Scale") || strings.HasPrefix(reason, "Too")
}

func (a *Autoscaler) readConditions(h *autoscalingv2.HorizontalPodAutoscaler) {
	if stopped := Stopped(h); stopped != nil { // the rest of the status is from before
		a.Desired = a.Current
		a.Limits = []string{stopped.Reason}
		return
	}
	for _, c := range h.Status.Conditions {
		isLimited := c.Type == autoscalingv2.ScalingLimited && c.Status == corev1.ConditionTrue
		isLimit := isLimited || strings.HasSuffix(c.Reason, "Stabilized")
		if isLimit && !slices.Contains(a.Limits, c.Reason) {
			a.Limits = append(a.Limits, c.Reason)
		}
	}
}

func metricOf(spec autoscalingv2.MetricSpec) Metric {
	var m Metric
	var target autoscalingv2.MetricTarget
	switch {
	case spec.Pods != nil:
		m.Type = autoscalingv2.PodsMetricSourceType
		m.MetricIdentifier, target = spec.Pods.Metric, spec.Pods.Target
	case spec.Object != nil:
		m.Type = autoscalingv2.ObjectMetricSourceType
		m.MetricIdentifier, target = spec.Object.Metric, spec.Object.Target
		m.Object = spec.Object.DescribedObject
	case spec.External != nil:
		m.Type = autoscalingv2.ExternalMetricSourceType
		m.MetricIdentifier, target = spec.External.Metric, spec.External.Target
	case spec.Resource != nil:
		m.Type = autoscalingv2.ResourceMetricSourceType
		m.Name, target = string(spec.Resource.Name), spec.Resource.Target
	case spec.ContainerResource != nil:
		m.Type = autoscalingv2.ContainerResourceMetricSourceType
		m.Name, target = string(spec.ContainerResource.Name), spec.ContainerResource.Target
	}
	m.Target = TargetValue(target)
	m.Averaged = target.Type == autoscalingv2.AverageValueMetricType
	return m
}

// valueIn also compares the names, since the status may be from before an edit of the HPA.
func (m Metric) valueIn(status autoscalingv2.MetricStatus) *float64 {
	var name string
	var current autoscalingv2.MetricValueStatus
	switch {
	case status.Pods != nil:
		name, current = status.Pods.Metric.Name, status.Pods.Current
	case status.Object != nil:
		name, current = status.Object.Metric.Name, status.Object.Current
	case status.External != nil:
		name, current = status.External.Metric.Name, status.External.Current
	case status.Resource != nil:
		name, current = string(status.Resource.Name), status.Resource.Current
	case status.ContainerResource != nil:
		name, current = string(status.ContainerResource.Name), status.ContainerResource.Current
	}
	if name != m.Name || status.Type != m.Type {
		return nil
	}
	value := autoscalingv2.MetricTarget{Value: current.Value, AverageValue: current.AverageValue, AverageUtilization: current.AverageUtilization}
	if m.Averaged {
		value.Type = autoscalingv2.AverageValueMetricType
	}
	return new(TargetValue(value))
}

// Remember keeps the sizes and the values of the last change. The status has them for only 15 seconds, so a scrape could miss them.
func (a *Autoscaler) Remember(previous *Autoscaler) {
	if previous == nil {
		return
	}
	hasJustChanged := !a.LastChange.Equal(previous.LastChange)
	switch {
	case !hasJustChanged:
		a.LastResize = previous.LastResize
	case a.Current != a.Desired:
		a.LastResize = &Resize{Left: a.Current, Found: a.Current, Set: a.Desired}
		if previous.HasStatus && !slices.Contains(previous.Limits, FailedGetScale) {
			a.LastResize.Left = previous.Desired
		}
	}
	for i := range a.Metrics {
		m := &a.Metrics[i]
		switch {
		case hasJustChanged:
			m.ValueAtChange = m.Value
		case i < len(previous.Metrics) && previous.Metrics[i].Name == m.Name:
			m.ValueAtChange = previous.Metrics[i].ValueAtChange
		}
	}
}

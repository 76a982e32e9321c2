package hpalog

import (
	"cmp"
	"context"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// podCensus is what the pods behind one of an HPA's metrics give now.
type podCensus struct {
	values  []float64
	omitted map[string]int
	// load is their total, and gateway the one in front of them. They are set only for the metric that LoadMetricOf picks.
	load    *float64
	gateway *report.Gateway
	mistake string
	// attainments has one entry for each goal in the metric's options.
	attainments []rollup.Attainment
}

func (p *podCensus) mean() *float64 {
	if len(p.values) == 0 {
		return nil
	}
	return new(gpu.Mean.Of(p.values))
}

// readPods returns nil unless the metric is a built-in one, on a group of pods that exists.
func (e entry) readPods(ctx context.Context, position int) *podCensus {
	m := e.Metrics[position]
	q, valid := e.queryOf(m)
	if !valid {
		return nil
	}
	group, found := e.findGroup(ctx, cmp.Or(m.Object, e.Target))
	if !found {
		return nil
	}
	moment := e.Now(context.WithoutCancel(ctx), e.state, e.ClusterCurrent())
	census := &podCensus{omitted: map[string]int{}, mistake: mistakeIn(m, q, moment, group.Pods)}
	isLoad := position == LoadMetricOf(e.Autoscaler)
	if isLoad {
		q.Pods = gpu.Total
	}

	subjects := []lookup.Subject{group}
	if q.Metric.Kind == gpu.Demand {
		moment.AddBlueprints(subjects)
	}
	e.Poll(moment.GoalSignals(subjects, q)...)
	census.attainments = moment.Attainments(subjects, q)

	decision := moment.Decide(subjects, q)
	if decision.Outage != nil {
		census.omitted[decision.Outage.Reason] = len(group.Pods)
		return census
	}
	reading := decision.Readings[0]
	for _, member := range reading.Members {
		if member.Omitted == "" {
			census.values = append(census.values, member.Value)
		} else {
			census.omitted[string(member.Omitted)]++
		}
	}
	if isLoad {
		census.gateway = serving.GatewayOf(&reading, e.Namespace)
	}
	if isLoad && reading.Omitted == "" {
		census.load = &reading.Value
	}
	return census
}

func (e entry) queryOf(m hpa.Metric) (q rollup.Query, valid bool) {
	metric, known := e.state.Catalog().Metric(m.Name)
	if !known || !m.IsCustom() || !e.IsBuiltin(e.Autoscaler, m) {
		return q, false
	}
	options, err := metav1.LabelSelectorAsSelector(cmp.Or(m.Selector, &metav1.LabelSelector{}))
	if err != nil {
		return q, false
	}
	q, err = rollup.ParseQuery(metric, options, e.Rules)
	return q, err == nil
}

func (e entry) findGroup(ctx context.Context, ref autoscalingv2.CrossVersionObjectReference) (group lookup.Subject, found bool) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	name := gpu.Ref{Namespace: e.Namespace, Name: ref.Name}
	row := kinds.Of(ref.Kind)
	isWatched := row.Name != "" && (kind.Group == row.Resource.Group || kind.Group == "")
	switch {
	case !isWatched:
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		workload, err := e.Workloads.Find(ctx, resource.GroupResource(), name, labels.Everything())
		if err != nil || ref.Name == "" {
			return group, false
		}
		return workload.Subjects()[0], true
	case row.Role == kinds.Pod, row.Role == kinds.Node:
		return group, false
	case row.Role == kinds.Namespace:
		name = gpu.Ref{Name: e.Namespace}
	}
	object := e.Cluster.Object(cluster.Kind(ref.Kind), name)
	if object == nil {
		return group, false
	}
	return lookup.GroupSubject(e.Cluster, cluster.Kind(ref.Kind), object), true
}

// mistakeIn leaves out a queue on an LLM server, which does no harm beside another metric.
func mistakeIn(m hpa.Metric, q rollup.Query, moment *serving.Moment, pods []*cluster.Pod) string {
	misleading, _ := hpa.MisleadsOnLLMServer(q.Metric)
	if misleading.Reason == hpa.PinnedUtilization && moment.RunsLLM(pods) {
		return misleading.Reason
	}
	if m.Type != autoscalingv2.ObjectMetricSourceType {
		return ""
	}
	object := hpa.ObjectMetric{Unit: q.Metric.Unit, AddsUp: measure.AddsUp(q.Pods), FromPods: true, Averaged: m.Averaged}
	if q.Metric.Scope.Outside() {
		object.AddsUp = measure.AddsUp(q.GPUs)
		object.FromPods = false
	}
	return object.Mistake()
}

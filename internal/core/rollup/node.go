package rollup

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Node reads a node. A metric about hardware counts every device once, free ones
// included. Any other is that of the node's pods as a group.
func (a *Aggregator) Node(node string, pods []*cluster.Pod, q Query) Reading {
	if !CombinesDevicesOnNode(q.Metric) {
		return a.Group(Group{Role: kinds.Node, Pods: pods}, q)
	}
	if q.Container != "" {
		return omitted(gpu.NoContainer)
	}
	q.GPUs = CombineOnNode(q)
	find := func(signal gpu.Signal) attribution.Found { return a.View.Node(node, signal) }
	reading := a.compute(q, object{find: find})
	if reading.Omitted != "" {
		return reading
	}
	if isUtilization(q.Metric) && hidesSlices(reading.Devices, pods) {
		return omitted(gpu.NoProfiling)
	}
	if narrow := FormulaOf(q.Metric).narrowOnNode; narrow != nil {
		return narrow(a, node, q, reading)
	}
	return reading
}

// CombineOnNode returns how a node's devices are combined. They stand where a group's pods do, so either option can say.
func CombineOnNode(q Query) gpu.Combine {
	if q.GPUs == q.Metric.Combine {
		return q.Pods
	}
	return q.GPUs
}

// CombinesDevicesOnNode reports whether a node's value comes from its devices, and not from its pods.
func CombinesDevicesOnNode(metric gpu.Metric) bool {
	return metric.Scope.Hardware() && !FormulaOf(metric).OfPods
}

func isUtilization(metric gpu.Metric) bool {
	return metric.Kind == gpu.Plain && metric.Signals[0] == gpu.Utilization
}

// hidesSlices reports whether a node's slices are in use but unseen. A partitioned card reads 0 however busy they are.
func hidesSlices(devices []measure.Device, pods []*cluster.Pod) bool {
	usesSlice := func(pod *cluster.Pod) bool { return pod.WantsSlice && pod.State != cluster.Finished }
	isSlice := func(d measure.Device) bool { return d.Part == attribution.Slice }
	readsZero := func(d measure.Device) bool { return d.Usable() && d.Value == 0 }

	slicesAreUnseen := slices.ContainsFunc(pods, usesSlice) && !slices.ContainsFunc(devices, isSlice)
	return slicesAreUnseen && slices.ContainsFunc(devices, readsZero)
}

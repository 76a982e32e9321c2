package env

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// completeOldReport adds the fields that the first release of the adapter did not send.
// The rules behind them have not changed since, so it asks the adapter's own code.
func completeOldReport(r *report.Report, request report.Request) {
	if r.Adapter.PodCombines != nil {
		return
	}
	r.Adapter.PodCombines = gpu.Combines()
	options, _ := labels.ConvertSelectorToLabelsMap(request.Options) // the adapter has accepted them
	for i := range r.Adapter.Metrics {
		described := &r.Adapter.Metrics[i]
		metric, builtin := gpu.LookupMetric(described.Name)
		if builtin {
			described.Signal = metric.Signals[0]
		} else {
			metric = gpu.Metric{Scope: gpu.PerPod}
		}
		q := rollup.Query{
			Metric: metric,
			GPUs:   cmp.Or(gpu.Combine(options["gpus"]), described.Combine),
			Pods:   cmp.Or(gpu.Combine(options["pods"]), described.Combine),
		}
		described.Ceiling = rollup.Ceiling(q)

		switch kind := cluster.Kind(request.Kind); {
		case kind == cluster.PodKind, described.Object != "":
			setCombine(r.Items, described.Name, q.GPUs)
		case kind == cluster.Node && rollup.CombinesDevicesOnNode(metric):
			setCombine(r.Items, described.Name, rollup.CombineOnNode(q))
		default:
			setCombine(r.Items, described.Name, q.Pods)
		}
	}
}

func setCombine(items []report.Item, metric string, used gpu.Combine) {
	for _, item := range items {
		if value, asked := item.Values[metric]; asked {
			value.Combine = used
			item.Values[metric] = value
		}
	}
}

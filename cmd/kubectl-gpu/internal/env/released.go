package env

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/aggregate"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// completeOldReport adds the fields that the first release of the adapter did not send, from what that
// release did. It is the only place where the plugin knows a rule of the adapter.
func completeOldReport(r *report.Report, request report.Request) {
	if r.Adapter.PodCombines != nil {
		return
	}
	r.Adapter.PodCombines = gpu.Combines()
	options, _ := labels.ConvertSelectorToLabelsMap(request.Options) // the adapter has accepted them
	for i := range r.Adapter.Metrics {
		described := &r.Adapter.Metrics[i]
		gpus := cmp.Or(gpu.Combine(options["gpus"]), described.Combine)
		pods := cmp.Or(gpu.Combine(options["pods"]), described.Combine)
		metric, builtin := gpu.LookupMetric(described.Name)
		if builtin {
			described.Signal = metric.Signals[0]
			described.Ceiling = aggregate.Ceiling(aggregate.Query{Metric: metric, GPUs: gpus})
		}

		used := pods
		nodeOfDevices := request.Kind == string(cluster.Node) && builtin && aggregate.CombinesDevicesOnNode(metric)
		if request.Kind == string(cluster.PodKind) || described.Object != "" || nodeOfDevices && gpus != described.Combine {
			used = gpus
		}
		setCombine(r.Items, described.Name, used)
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

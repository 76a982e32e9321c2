package promise

import (
	"context"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// metric is a name with its options, and its value on a pod for each percent of work.
type metric struct {
	name, options string
	perWork       float64
}

// backlogPerWork is gpu_demand's term for the standing queue: the work of the waiting requests, spread over 60 s.
const backlogPerWork = waitingPerWork / requestsPerWork / 60

var (
	gpuMetrics = []metric{
		{"gpu_utilization", "", 1},
		{"gpu_utilization", "window=3m", 1},
		{"gpu_memory_used_bytes", "", memoryMiB << 20 / 100},
		{"gpu_memory_utilization", "", 1},
		{"gpu_temperature", "", 1},
		{"gpu_power_watts", "", wattsPerWork},
		{"gpu_sm_activity", "", 1},
		{"gpu_tensor_activity", "", 1},
		{"gpu_memory_bandwidth_utilization", "", 1},
		{"gpu_demand", "capacity=20", 1 + backlogPerWork},
	}
	serverMetrics = []metric{
		{"inference_requests_waiting", "", waitingPerWork},
		{"answers", "", requestsPerWork},
	}
)

// autoscaler is one HPA. All of them watch the same Deployment, and none acts on it.
type autoscaler struct {
	metric
	// resource is "pods" for a metric of type Pods. Otherwise it is that of an Object with an AverageValue target.
	resource, object string
}

// guessing is gpu_demand with no option. No queue ever shows a pod's limit here, so
// it errs high, and it holds still only at the target of 70 that the docs give for it.
var guessing = metric{"gpu_demand", "", 70.0 / targetWork}

// bounds are the sizes that keep the promise. An HPA may also keep the pods that someone else has added.
func (a autoscaler) bounds(w *world) (fewest, most int) {
	halfMore := func(pods int) int { return int(math.Ceil(1.5 * float64(pods))) }
	if a.perWork == guessing.perWork {
		return int(math.Ceil(w.load / 70 / 1.1)), halfMore(w.replicas)
	}
	return w.rightSize, max(halfMore(w.rightSize), w.replicas, len(w.servers()))
}

func (a autoscaler) String() string {
	return fmt.Sprintf("%s{%s} of %s", a.name, a.options, a.resource)
}

// autoscalers has each metric with each kind of target that the docs advise.
func autoscalers(w *world) []autoscaler {
	all := []autoscaler{{metric{"gateway_requests", "", 1}, "deployments.apps", "web"}}
	jobs := metric{"jobs", "", w.adapter.jobsPerWork()}
	for _, m := range slices.Concat(gpuMetrics, serverMetrics, []metric{jobs, guessing}) {
		all = append(all, autoscaler{m, "pods", ""}, autoscaler{m.with("pods=total"), "deployments.apps", "web"})
		if !w.sharedCards {
			all = append(all, autoscaler{m.with("pods=sum"), "deployments.apps", "web"})
		}
	}
	// The namespace also holds the workers and the gateways, which must not be filled in.
	return append(all, autoscaler{serverMetrics[0].with("pods=sum"), "namespaces", fixture.Namespace})
}

func (m metric) with(option string) metric {
	if m.options != "" {
		option = "," + option
	}
	m.options += option
	return m
}

// wish is the size that the HPA asks for now. Without a value it asks for nothing, and the error says why.
// If needsAll is set, a pod without a value is an error too.
func (a autoscaler) wish(ctx context.Context, w *world, needsAll bool) (replicas int, seen string, err error) {
	info := cmprovider.CustomMetricInfo{GroupResource: schema.ParseGroupResource(a.resource), Metric: a.name}
	options := must(labels.Parse(a.options))
	target := a.perWork * targetWork

	if a.resource != "pods" {
		name := types.NamespacedName{Namespace: fixture.Namespace, Name: a.object}
		item, err := w.adapter.provider.GetMetricByName(ctx, name, info, options)
		if err != nil {
			return 0, "", err
		}
		object := hpa.Object{Replicas: w.replicas, Existing: len(w.servers()), Value: item.Value.AsApproximateFloat64()}
		return object.ProposeForAverage(target, hpa.Stock()).Replicas, fmt.Sprintf("%.0f%% of the load", 100*object.Value/a.perWork/w.load), nil
	}

	list, err := w.adapter.provider.GetMetricBySelector(ctx, fixture.Namespace, labels.Set{"app": "web"}.AsSelector(), info, options)
	if err != nil {
		return 0, "", err
	}
	values := map[string]float64{}
	for _, item := range list.Items {
		values[item.DescribedObject.Name] = item.Value.AsApproximateFloat64()
	}
	pods := hpa.Pods{Replicas: w.replicas}
	for _, p := range w.servers() {
		value, served := values[p.name]
		switch {
		case p.arrived.IsZero():
			pods.Pending++
		case served:
			pods.Values = append(pods.Values, value)
		default:
			pods.Missing++
		}
	}
	if len(pods.Values) == 0 || needsAll && pods.Missing > 0 {
		return 0, "", fmt.Errorf("%d of the Deployment's pods have no value: %v", pods.Missing, values)
	}
	proposal := pods.Propose(target, hpa.Stock())
	// docs/metrics.md gives these two limits for a metric of type Pods. In both, each pod's value is true.
	if proposal.Replicas < w.rightSize {
		proposal.Replicas = min(w.rightSize, proposal.Replicas+pods.Pending) // the HPA has forgotten those
	}
	if w.hadExtraPods() {
		proposal.Replicas = max(proposal.Replicas, w.rightSize)
	}
	return proposal.Replicas, fmt.Sprintf("%+.4v", pods), nil
}

// hadExtraPods reports whether a window may hold a time in which more pods served than the Deployment asks for.
func (w *world) hadExtraPods() bool {
	const longestWindow = 180
	return w.lastSurplus > 0 && w.second-w.lastSurplus < longestWindow+refreshSeconds+2*scrapeSeconds
}

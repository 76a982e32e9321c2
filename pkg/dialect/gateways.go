package dialect

import (
	"maps"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Gateway is one kind of gateway: its series, and how to tell which workloads are behind it.
type Gateway struct {
	Name   string
	Series []Series
	// ModelLabel holds the name of the model that a request asks for. Clients choose it, so only known names count.
	ModelLabel string
	// Keys pick one workload's series from a gateway that has several. In a value, {namespace} and {name} stand for the workload's.
	Keys map[string]string

	// Namespace is that of its pods. If it is empty, only a gateway in the workload's own namespace counts.
	Namespace string
	// OfPools is set if an InferencePool names its Service, and selects the pods behind it.
	OfPools bool
	// Otherwise PodLabels select its pods. With none, its pods are those that have its witness.
	PodLabels map[string]string
	// SharedLabel, if set, must have the same value on its pods and on the workload's. The workload's pods must also have the labels in Serves.
	SharedLabel string
	Serves      map[string]string

	// CannotWake is set if it counts no request for a workload that has no pods.
	CannotWake bool
}

// gateways lists the known ones. Where a gateway writes two names for one thing, the earlier is read.
func gateways() []Gateway {
	return []Gateway{{
		Name:       "endpoint-picker",
		OfPools:    true,
		ModelLabel: "target_model_name",
		Series: slices.Concat(
			picker("llm_d_epp_ready_endpoints", "llm_d_epp_", "llm_d_epp_flow_control_"),
			picker("inference_pool_ready_pods", "inference_objective_", "inference_extension_flow_control_"),
			[]Series{
				{Signal: gpu.GatewayDispatched, Name: "inference_model_request_total", ListedWith: "inference_pool_ready_pods"},
				{Signal: gpu.GatewayShed, Name: "inference_model_request_error_total", Match: pickerSheds, ListedWith: "inference_pool_ready_pods"},
				{Signal: gpu.GatewayUnreadable, Name: "llm_d_epp_flow_control_stale_endpoints"},
				// For an answer that is not streamed, the picker records the time of the whole answer.
				{Signal: gpu.GatewayFirstToken, Name: "llm_d_epp_request_ttft_seconds_bucket", Match: is("streaming", "true"), ListedWith: "llm_d_epp_ready_endpoints"},
			},
		),
	}, {
		Name:        "dynamo",
		SharedLabel: "nvidia.com/dynamo-graph-deployment-name",
		PodLabels:   map[string]string{"nvidia.com/dynamo-component-type": "frontend"},
		ModelLabel:  "model",
		CannotWake:  true,
		// Its queued_requests includes the reading of prompts, and is no queue.
		Series: []Series{
			{Signal: gpu.GatewayWitness, Name: "dynamo_frontend_disconnected_clients"},
			{Signal: gpu.GatewayArrived, Name: "dynamo_frontend_requests_started_total"},
			{Signal: gpu.GatewayDispatched, Name: "dynamo_frontend_requests_total", Match: is("status", "success")},
			{Signal: gpu.GatewayShed, Name: "dynamo_frontend_model_rejection_total"},
			{Signal: gpu.GatewayHeld, Name: "dynamo_frontend_router_queue_pending_requests"},
			{Signal: gpu.GatewayMaxBatch, Name: "dynamo_frontend_model_max_num_seqs"},
			{Signal: gpu.GatewayFirstToken, Name: "dynamo_frontend_time_to_first_token_seconds_bucket"},
		},
	}, {
		Name:       "production-stack",
		ModelLabel: "model",
		Series: []Series{
			{Signal: gpu.GatewayWitness, Name: "router_cpu_usage_percent"},
			{Signal: gpu.GatewayArrived, Name: "vllm:num_incoming_requests_total", ListedWith: "router_cpu_usage_percent"},
		},
	}}
}

// pickerSheds are the errors of requests that no pod has seen: the pool was full or had no pods, or the client left the queue.
// An error with no model is that of a request to an unknown path, such as a scanner's.
var pickerSheds = append(has("target_model_name"), Matcher{"error_code", Regexp, "(InferencePool)?ResourceExhausted|ServiceUnavailable"})

// picker lists one set of the endpoint picker's names. Its request_total counts dispatches, and not arrivals.
func picker(ready, requests, flowControl string) []Series {
	return []Series{
		{Signal: gpu.GatewayWitness, Name: ready},
		{Signal: gpu.GatewayReadable, Name: ready},
		{Signal: gpu.GatewayDispatched, Name: requests + "request_total", ListedWith: ready},
		{Signal: gpu.GatewayShed, Name: requests + "request_error_total", Match: pickerSheds, ListedWith: ready},
		{Signal: gpu.GatewayHeld, Name: flowControl + "queue_size", ListedWith: ready},
	}
}

// withGateways adds the user's gateways before the known ones. One with a known name and no series only moves that one to a namespace.
func withGateways(defined []Gateway) []Gateway {
	known := gateways()
	var own []Gateway
	for _, g := range defined {
		i := slices.IndexFunc(known, func(other Gateway) bool { return other.Name == g.Name })
		switch {
		case i < 0:
			own = append(own, g)
		case g.Series == nil:
			known[i].Namespace = g.Namespace
		default:
			known[i] = g
		}
	}
	return append(own, known...)
}

// sources makes each series a part, since a gateway splits its counts by many labels and has no total.
func (g Gateway) sources() []Source {
	layout := Layout{Engine: append(slices.Sorted(maps.Keys(g.Keys)), g.ModelLabel)}
	var sources []Source
	for _, series := range g.Series {
		series.EveryLabelIsPart = true
		traits, _ := series.Signal.Traits()
		layout.Histogram = traits.Histogram
		sources = append(sources, Source{Series: series, Traits: traits, Dialect: g.Name, Layout: layout})
	}
	return sources
}

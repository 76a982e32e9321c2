// Package promise tests the adapter's one promise: if the load on a workload does
// not change, nothing else makes its HPA ask for fewer pods, or for over 1.5 times as many.
//
// The watches, the querier, the poller and the provider are the real ones, on a fake
// clock and with default settings. The API server, Prometheus, the pods and their
// exporters are simulated, and the HPA is the model in internal/base/hpa.
//
// There are two worlds. That of world_test.go is smooth, and has every metric and many disturbances.
// That of llmworld_test.go has simulated vLLM servers under random requests, for the properties of gpu_demand.
// picker_test.go puts a simulated endpoint picker in front of them.
//
// pkg/server/promise_test.go has the same promise for rules and for two adapters side by side, since it needs the router.
package promise

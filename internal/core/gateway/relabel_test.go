package gateway_test

import (
	"math"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// When a monitor is edited, each series of the gateway ends, and another goes on with its count.
func TestANewLabelIsNoTraffic(t *testing.T) {
	const (
		oldWitness = "llm_d_epp_ready_endpoints{+web,team=a} 1 1 1 1 1 1 _ _\n"
		newWitness = "llm_d_epp_ready_endpoints{+web,team=b} 1 1\n"
		idle       = "llm_d_epp_request_total{+web,team=a} 900 900 900 900 900 900 _ _\nllm_d_epp_request_total{+web,team=b} 900 900\n"
		busy       = "llm_d_epp_request_total{+web,team=a} 900 930 960 990 _ _\nllm_d_epp_request_total{+web,team=b} 1020 1050\n" +
			"llm_d_epp_flow_control_queue_size{+web,team=a} 7 7 7 7 _ _\nllm_d_epp_flow_control_queue_size{+web,team=b} 7 7\n"
	)
	for name, test := range map[string]struct {
		series string
		want   gateway.Traffic
	}{
		"idle":                             {series: oldWitness + newWitness + idle},
		"before the new witness is polled": {series: oldWitness + idle},
		"busy":                             {series: oldWitness + newWitness + busy, want: gateway.Traffic{Served: 2, Held: 7, WasAsked: true}},
		"a first request just after it": {
			series: oldWitness + newWitness + "llm_d_epp_request_total{+web,team=b} _ 15",
			want:   gateway.Traffic{Served: 1, WasAsked: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			world := scene.Scenario{Series: test.series}.Build(t)
			world.Load(gpu.GatewayDispatched)
			pod := world.Mirror.Pod(gpu.Ref{Namespace: fixture.Namespace, Name: "web"})
			front := gateway.Front{Kind: &world.Catalog.Gateways()[0], Pods: []*cluster.Pod{pod}}
			got := front.Read(&world.View, time.Minute, 0)
			if got.Scraped != 1 || math.Abs(got.Served-test.want.Served) > 0.01 || got.Held != test.want.Held || got.WasAsked != test.want.WasAsked {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

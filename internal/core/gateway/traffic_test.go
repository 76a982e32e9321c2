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

// readPicker reads the last minute of a picker in the pod "web".
func readPicker(t *testing.T, series string) gateway.Traffic {
	t.Helper()
	world := scene.Scenario{Series: series}.Build(t)
	for _, signal := range gateway.Signals() {
		world.Load(signal)
	}
	pod := world.Mirror.Pod(gpu.Ref{Namespace: fixture.Namespace, Name: "web"})
	front := gateway.Front{Kind: &world.Catalog.Gateways()[0], Pods: []*cluster.Pod{pod}}
	return front.Read(&world.View, time.Minute, 0)
}

// Two requests arrive each second. The queue grows until they begin to time out.
func TestSignalsThatArePolledApartAreReadAtOneTime(t *testing.T) {
	const (
		witness = "llm_d_epp_ready_endpoints{+web} 0 0 0 0 0 0 0\n"
		held    = "llm_d_epp_flow_control_queue_size{+web} 0 30 60 90 120 120 "
		shed    = "\nllm_d_epp_request_error_total{+web,error_code=ServiceUnavailable,target_model_name=m} 1 1 1 1 1 31 "
	)
	for name, series := range map[string]string{
		"both have the last scrape": held + "120" + shed + "61",
		"the queue lacks it":        held + "_" + shed + "61",
		"the errors lack it":        held + "120" + shed + "_",
	} {
		if got := readPicker(t, witness+series).Arrived(); math.Abs(got-2) > 0.01 {
			t.Errorf("%s: %g arrive each second, want 2", name, got)
		}
	}
}

func TestAWakeWaitsForNoOtherSignal(t *testing.T) {
	got := readPicker(t, `llm_d_epp_ready_endpoints{+web} 0 0 0 0
		llm_d_epp_request_total{+web} 9 9 9 _
		llm_d_epp_flow_control_queue_size{+web} _ _ _ 1`)
	if !got.WasAsked {
		t.Errorf("got %+v, want the held request to be seen", got)
	}
}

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
			got := readPicker(t, test.series)
			if got.Scraped != 1 || math.Abs(got.Served-test.want.Served) > 0.01 || got.Held != test.want.Held || got.WasAsked != test.want.WasAsked {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

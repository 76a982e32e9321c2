package aggregator_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestDemand(t *testing.T) {
	const (
		plain, batching = "web gpu_demand", "web gpu_demand capacity=10"
		full            = "UTIL{UUID=a,@web} 100"
		waiting         = "\n\tvllm:num_requests_waiting{+web} "
		running         = "\n\tvllm:num_requests_running{+web} "
		finished        = "\n\tvllm:request_success_total{+web} "
	)
	run(t, map[string]scenario{
		"no queue signal":              {series: "UTIL{UUID=a,@web} 40 60", want: want{plain: "50", batching: "50"}},
		"a batching server, half full": {series: full + running + "5" + waiting + "0", want: want{batching: "50", "web": "100"}},
		"an idle server that spins":    {series: full + running + "0" + waiting + "0", want: want{plain: "0", batching: "0"}},
		// One request a second fills the pod. The queue gains half of one a second, and holds 26.25 on average.
		"a growing queue":                 {series: full + waiting + "7.5 15 22.5 30" + finished + "0 15 30 45", want: want{plain: "193.75"}},
		"traffic returns to an idle pod":  {series: full + running + "0 0 0 10" + waiting + "0 0 0 4" + finished + "0 0 0 15", want: want{batching: "27.5"}},
		"a draining queue":                {series: full + waiting + "60 50 40 20" + finished + "0 15 30 45", want: want{plain: "150"}},
		"no counter of finished requests": {series: full + running + "10" + waiting + "10", want: want{batching: "150", plain: "133.33"}},
		"completions smooth out point samples": {
			series: "UTIL{UUID=a,@web} 100 100 100 100 0 0 0 0" + waiting + "0" + finished + "0 15 30 45 60 75 90 105",
			want:   want{plain: "50", "web": "0"},
		},
		"a passing queue does not bring the noise back": {
			series: "UTIL{UUID=a,@web} 0 0 0 0 100 100 100 100" + waiting + "0 0 0 0 0 0 6 0" + finished + "0 15 30 45 60 75 90 105",
			want:   want{plain: "52.5"},
		},
		"requests that take minutes": {series: full + running + "1" + waiting + "0" + finished + "0 0 0 0 1 1 1 1 1 1 1 1 2 2 2 2", want: want{plain: "100"}},
		"two idle servers spin on one card": {
			pods:   pods{"web": nil, "b": nil},
			series: "UTIL{UUID=x,vgpu=0,@web} 100\n\tUTIL{UUID=x,vgpu=1,@b} 100" + strings.ReplaceAll(running+"0"+waiting+"0", "web", "b") + running + "0" + waiting + "0",
			want:   want{"group gpu_demand pods=sum": "0"},
		},
		"requests get heavier and a queue forms": {
			series: full + waiting + "6" + finished + "0 45 90 105 120",
			want:   want{plain: "105"},
		},
		"a flood is capped":               {series: full + running + "10" + waiting + "0 0 1e5 1e6", want: want{batching: "600"}},
		"a queue that nothing leaves":     {series: full + running + "10" + waiting + "500" + finished + "77", want: want{batching: "100", plain: "100"}},
		"a queue in front of an idle GPU": {series: "UTIL{UUID=a,@web} 0" + running + "0" + waiting + "500", want: want{batching: "0", plain: "0"}},
		"the queue signal goes silent":    {series: full + waiting + "500 500" + silent, want: want{plain: "Stale"}},
		"a new pod is not scraped yet": {
			pods:   pods{"web": with(fixture.Turned(true, time.Minute))},
			series: full + "\n\tvllm:num_requests_running{+older} 3", want: want{batching: "WarmingUp"},
		},
	})
}

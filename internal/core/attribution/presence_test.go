package attribution_test

import (
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestSeriesThatEndOrBegin(t *testing.T) {
	const gauge, counter = "signals: [{name: g, series: jobs}]", "signals: [{name: c, series: done_total, type: counter}]"
	const waiting, vllm = "web inference_requests_waiting", "\n\tvllm:num_requests_waiting"
	scene.Run(t, map[string]scene.Scenario{
		"relabelled a scrape ago":    {Config: gauge, Series: "jobs{+web,v=1} 10 10 _\n\tjobs{+web,v=2} _ 10", Want: scene.Want{"web g": "10"}},
		"relabelled two scrapes ago": {Config: gauge, Series: "jobs{+web,v=1} 10 10 _ _\n\tjobs{+web,v=2} 10 10", Want: scene.Want{"web g": "10"}},
		"a new gauge counts at once": {Config: gauge, Series: "jobs{+web,v=1} 10\n\tjobs{+web,v=2} _ 3", Want: scene.Want{"web g": "13"}},
		"a counter's first error":    {Config: counter, Series: "done_total{+web,code=200} 0 1500 3000\n\tdone_total{+web,code=500} _ 1", Want: scene.Want{"web c": "100"}},
		"a replaced model":           {Series: vllm + "{model_name=a,+web} 7 7 _ _" + vllm + "{model_name=b,+web} 7 7", Want: scene.Want{waiting: "7"}},
		"its work moves to another":  {Config: gauge, Series: "jobs{+web,v=1} 8 8 _ _\n\tjobs{+web,v=2} 2 2 10 10", Want: scene.Want{"web g": "10"}},
	})
}

func TestEnginesCountOnce(t *testing.T) {
	const waiting, vllm, triton = "web inference_requests_waiting", "\n\tvllm:num_requests_waiting", "\n\tnv_inference_pending_request_count"
	scene.Run(t, map[string]scene.Scenario{
		"one of two scrapes records the container": {
			Series: vllm + "{job=a,container=main,engine=0,+web} 7" + vllm + "{job=b,engine=0,+web} 7",
			Want:   scene.Want{waiting: "7", waiting + " container=main": "7"},
		},
		"one of them has stopped": {
			Series: vllm + "{job=a,container=main,+web} 3 3" + scene.Silent + vllm + "{job=b,+web} 7",
			Want:   scene.Want{waiting: "7"},
		},
		"a model loads after the job was renamed": {
			Series: triton + "{job=a,model=m,+web} 7 7" + scene.Silent + triton + "{job=b,model=m,+web} 7" + triton + "{job=b,model=n,+web} 3",
			Want:   scene.Want{waiting: "10"},
		},
		"each adds labels of its own": {
			Config: "signals: [{name: g, series: fill}]", Series: "fill{job=a,container=main,+web} 7\n\tfill{job=b,app=web,+web} 7",
			Want: scene.Want{"web g": "7"},
		},
		"two servers in one pod": {
			Series: vllm + "{job=a,container=one,+web} 7" + vllm + "{job=b,container=two,+web} 3",
			Want:   scene.Want{waiting: "10"},
		},
		"a silent rank is filled in": {
			Series: vllm + "{engine=0,+web}" + strings.Repeat(" 7", 11) + vllm + "{engine=1,+web} 3 3" + scene.Silent,
			Want:   scene.Want{waiting: "14"},
		},
		"an unloaded model is not": {
			Series: triton + "{model=m,version=1,+web} 0 0" + scene.Silent + triton + "{model=m,version=2,+web} 10",
			Want:   scene.Want{waiting: "10"},
		},
	})
}

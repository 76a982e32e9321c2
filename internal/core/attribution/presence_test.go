package attribution_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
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

// The series of one scrape may reach a backend apart, so one missed scrape shows nothing.
func TestASeriesEndsAfterTwoScrapes(t *testing.T) {
	const gauge = "signals: [{name: g, series: jobs}]"
	scene.Run(t, map[string]scene.Scenario{
		"an engine misses one":     {Config: gauge, Series: "jobs{+web,v=1} 10 10 10 _\n\tjobs{+web,v=2} 3", Want: scene.Want{"web g": "13"}},
		"an engine misses two":     {Config: gauge, Series: "jobs{+web,v=1} 10 10 _ _\n\tjobs{+web,v=2} 3", Want: scene.Want{"web g": "3"}},
		"a pod's card is replaced": {Series: "POWER{UUID=old,@web} 300 300 _ _\n\tPOWER{UUID=new,@web} 200 200", Want: scene.Want{"web gpu_power_watts": "200"}},
	})
}

func TestAnUnreadyGatewayCountsUntilItIsSilent(t *testing.T) {
	const gateway = "signals: [{name: q, series: depth, object: {kind: Deployment, name_label: backend}}]"
	const one, two = "depth{backend=web,+one} 4", "\n\tdepth{backend=web,+two} "
	pods := scene.Pods{"one": nil, "two": scene.With(fixture.Turned(false, time.Minute))}
	scene.Run(t, map[string]scene.Scenario{
		"it reports":   {Pods: pods, Config: gateway, Series: one + two + "6", Want: scene.Want{"outside q": "10"}},
		"it is silent": {Pods: pods, Config: gateway, Series: one + two + "6 6" + scene.Silent, Want: scene.Want{"outside q": "4"}},
	})
}

func TestTwoScrapesThatDisagree(t *testing.T) {
	scene.Run(t, map[string]scene.Scenario{
		"of a GPU, the higher wins": {Series: "UTIL{UUID=a,replica=0,@web} 10\n\tUTIL{UUID=a,replica=1,@web} 30", Want: scene.Want{"web": "30"}},
		"of a server, the first by name wins": {
			Series: "vllm:num_requests_waiting{job=b,engine=0,+web} 7\n\tvllm:num_requests_waiting{job=a,container=main,engine=0,+web} 3",
			Want:   scene.Want{"web inference_requests_waiting": "3"},
		},
	})
}

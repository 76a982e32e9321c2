package rollup_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestOwnSignals(t *testing.T) {
	const gateway = "signals: [{name: q, series: depth, object: {kind: Deployment, name_label: backend}}]"
	const latency = "signals: [{name: p90, type: histogram, series: took, quantile: 0.9, scale: 1000}]"
	scene.Run(t, map[string]scene.Scenario{
		"a gauge with a scale and a range": {
			Pods:   scene.Pods{"web": scene.GPUs(0)},
			Config: "signals: [{name: g, series: fill, scale: 100, max: 100}]",
			Series: "fill{+web,pool=a} 0.2 7 0.4\n\tfill{+web,pool=b} 0.1\n\tfill{+web,pool=b,job=again} 0.1",
			Want:   scene.Want{"web g": "40"},
		},
		"a counter's rate, through a reset": {
			Config: "signals: [{name: r, type: counter, series: done_total, max: 100}]",
			Series: "done_total{+web,code=200} 3000 3150 150 300\n\tdone_total{+web,code=500} 0 15 30 45",
			Want:   scene.Want{"web r": "11"},
		},
		"a counter has no rate across an outage": {
			Config: "signals: [{name: r, type: counter, series: done_total}]", Series: "done_total{+web} 0 0" + scene.Silent + " 0 1500", Want: scene.Want{"web r": "100"},
		},
		"a quantile pools the engines": {
			Config: latency,
			Series: `took_bucket{+web,engine=0,le=1} 1000 1050
				took_bucket{+web,engine=0,le=2} 1000 1050
				took_bucket{+web,engine=0,le=+Inf} 1000 1050
				took_bucket{+web,engine=1,le=1.0} 0 0
				took_bucket{+web,engine=1,le=2.0} 0 50
				took_bucket{+web,engine=1,le=+Inf} 0 50`,
			Want: scene.Want{"web p90": "1800"},
		},
		"a quantile of nothing": {Config: latency, Series: "took_bucket{+web,le=1} 5\n\ttook_bucket{+web,le=+Inf} 5", Want: scene.Want{"web p90": "NoObservations"}},
		"gateway replicas add up, with no pod of the workload": {
			Pods: scene.Pods{"one": nil, "two": nil, "silent": nil}, Config: gateway,
			Series: "depth{backend=web,+one} 4\n\tdepth{backend=web,+two} 6\n\tdepth{backend=other,+two} 99\n\tdepth{backend=web,+gone} 50 50 _" +
				"\n\tdepth{backend=web,+silent} 1 1" + scene.Silent,
			Want: scene.Want{"outside q": "15"},
		},
		"gateways known only by address fall silent": {
			Config: gateway, Series: "depth{backend=web,namespace=team,instance=a}" + strings.Repeat(" 10", 30) + "\n\tdepth{backend=web,namespace=team,instance=b} 10 10" + scene.Silent,
			Want: scene.Want{"outside q": "20"},
		},
		"or are replaced": {
			Config: gateway, Series: "depth{backend=web,namespace=team,instance=a} 10\n\tdepth{backend=web,namespace=team,instance=b} 10 10" + scene.Silent,
			Want: scene.Want{"outside q": "10"},
		},
		"a proxy calls its backends clusters": {
			Config: strings.Replace(gateway, "backend", "cluster_name", 1), Series: "depth{cluster_name=web,+g} 5\n\tdepth{cluster_name=api,+g} 9", Want: scene.Want{"outside q": "5"},
		},
		"a silent gateway is not an empty one": {Config: gateway, Series: "depth{backend=web,+one} 4 4" + scene.Silent, Want: scene.Want{"outside q": "Stale"}},
		"a dialect's labels are overridden": {
			Config: "dialects: {define: [{name: dcgm, pod: {namespace_label: ns, name_label: owner}, signals: [{signal: utilization, series: busy, scale: 100}]}]}",
			Series: "busy{UUID=a,ns=team,owner=web} 0.5\n\tUTIL{UUID=a,@web} 1\n\tTEMP{UUID=a,ns=team,owner=web} 60",
			Want:   scene.Want{"web": "50", "web gpu_temperature": "60"},
		},
	})
}

func TestLatencies(t *testing.T) {
	const (
		perToken = "web inference_time_per_token_seconds"
		gauges   = "\n\tvllm:num_requests_running{+web} 0\n\tvllm:num_requests_waiting{+web} "
	)
	buckets := func(name, fast, all string) string {
		return fmt.Sprintf("\n\t%[1]s{le=0.1,+web} %[2]s\n\t%[1]s{le=0.5,+web} %[3]s\n\t%[1]s{le=Inf,+web} %[3]s", name, fast, all)
	}
	const tokenBuckets, firstBuckets = "vllm:inter_token_latency_seconds_bucket", "vllm:time_to_first_token_seconds_bucket"
	scene.Run(t, map[string]scene.Scenario{
		"per token":   {Series: buckets(tokenBuckets, "0 80", "0 100"), Want: scene.Want{perToken: "0.3", perToken + " stat=p50": "0.06", perToken + " stat=p99": "0.48"}},
		"first token": {Series: buckets(firstBuckets, "0 80", "0 100"), Want: scene.Want{"web inference_time_to_first_token_seconds": "0.3"}},
		"idle":        {Series: buckets(tokenBuckets, "80", "100") + gauges + "0", Want: scene.Want{perToken: "0"}},
		"stuck":       {Series: buckets(tokenBuckets, "80", "100") + gauges + "9", Want: scene.Want{perToken: "NoObservations"}},
		"a released config has the name": {
			Config: "signals: [{name: inference_time_per_token_seconds, series: mine}]",
			Series: "mine{+web} 7",
			Want:   scene.Want{perToken: "7"},
		},
	})
}

func TestAValueThatWouldOverflowInTheHPAIsRefused(t *testing.T) {
	scene.Run(t, map[string]scene.Scenario{
		"each part fits": {
			Pods:   scene.Siblings("web", "b"),
			Config: "signals: [{name: g, series: jobs}]",
			Series: "jobs{+web} 9e14\n\tjobs{+b} 9e14",
			Want:   scene.Want{"web g": "9e+14", "group g pods=sum": "Impossible"},
		},
	})
}

package aggregator_test

import (
	"strings"
	"testing"
)

func TestEnginesCountOnce(t *testing.T) {
	const waiting, vllm, triton = "web inference_requests_waiting", "\n\tvllm:num_requests_waiting", "\n\tnv_inference_pending_request_count"
	run(t, map[string]scenario{
		"one of two scrapes records the container": {
			series: vllm + "{job=a,container=main,engine=0,+web} 7" + vllm + "{job=b,engine=0,+web} 7",
			want:   want{waiting: "7", waiting + " container=main": "7"},
		},
		"one of them has stopped": {
			series: vllm + "{job=a,container=main,+web} 3 3" + silent + vllm + "{job=b,+web} 7",
			want:   want{waiting: "7"},
		},
		"a model loads after the job was renamed": {
			series: triton + "{job=a,model=m,+web} 7 7" + silent + triton + "{job=b,model=m,+web} 7" + triton + "{job=b,model=n,+web} 3",
			want:   want{waiting: "10"},
		},
		"each adds labels of its own": {
			config: "signals: [{name: g, series: fill}]", series: "fill{job=a,container=main,+web} 7\n\tfill{job=b,app=web,+web} 7",
			want: want{"web g": "7"},
		},
		"two servers in one pod": {
			series: vllm + "{job=a,container=one,+web} 7" + vllm + "{job=b,container=two,+web} 3",
			want:   want{waiting: "10"},
		},
		"a silent rank is filled in": {
			series: vllm + "{engine=0,+web}" + strings.Repeat(" 7", 11) + vllm + "{engine=1,+web} 3 3" + silent,
			want:   want{waiting: "14"},
		},
		"an unloaded model is not": {
			series: triton + "{model=m,version=1,+web} 0 0" + silent + triton + "{model=m,version=2,+web} 10",
			want:   want{waiting: "10"},
		},
	})
}

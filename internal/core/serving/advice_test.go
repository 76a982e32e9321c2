package serving_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestAdviceFitsTheEvidence(t *testing.T) {
	const named = "DCGM_FI_DEV_GPU_UTIL{UUID=a,@a} 60\n"
	const free = "DCGM_FI_DEV_GPU_UTIL{UUID=b,Hostname=node-1} 60\nDCGM_FI_DEV_GPU_UTIL{UUID=c,Hostname=node-1} 60\n"
	for _, test := range []struct{ series, metric, want string }{
		{free, "gpu_utilization", "DCGM_EXPORTER_KUBERNETES=true"},
		{named + free, "gpu_utilization", "names other pods, but not this one"},
		{named, "gpu_utilization", "KUBERNETES_VIRTUAL_GPUS=true"},
		{"DCGM_FI_DEV_GPU_UTIL{UUID=a,vgpu=0,@a} 60\nDCGM_FI_DEV_GPU_UTIL{UUID=a,vgpu=1,@c} 60", "gpu_utilization", "reports each pod on a shared GPU"},
		{"vllm:num_requests_waiting{@b} 1", "gpu_demand", "its LLM server is scraped"},
		{"vllm:num_requests_running{@b} 1", "inference_time_per_token_seconds", "its server is scraped"},
		{named, "inference_requests_waiting", "have Prometheus scrape"},
	} {
		s, _ := start(t, test.series, "a", "b", "c")
		if got := ask(t.Context(), s, "team/pods/b/"+test.metric); !strings.Contains(got, test.want) {
			t.Errorf("%s\ngot  %s\nwant %s", test.series, got, test.want)
		}
	}
}

func TestAWaitSaysHowLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := start(t, twoPods, "a")
		s.Cluster.PutPod(fixture.Pod("b", time.Now(), fixture.Started(10*time.Second), fixture.Turned(true, 0)))
		// 21 s of its warm-up are left. Two scrapes and a poll then take 45 s.
		if got := ask(t.Context(), s, "team/pods/b/gpu_utilization"); !strings.HasSuffix(got, "a value in about 70 seconds") {
			t.Errorf("got %s", got)
		}
	})
}

func TestAnExporterThatStopsNamingPodsIsNotCalledDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const card = "DCGM_FI_DEV_GPU_UTIL{UUID=a,Hostname=node-1"
		begun, change := time.Now().Add(-time.Hour), time.Now().Add(-3*time.Minute)
		s, backend := start(t, "", "a")
		backend.ServeSeries(func() []fixture.Series {
			return []fixture.Series{
				fixture.Steady(card+",exported_namespace=team,exported_pod=a}", begun, change, 60),
				fixture.Steady(card+"}", change, time.Now(), 60),
			}
		})
		expect(t, s, map[string]string{"team/pods/a/gpu_utilization": "404 no gpu_utilization for pod a: the GPU series of its node name no workload"})
	})
}

package offered_test

import (
	"fmt"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// BenchmarkDemand learns from ten pods and reads them, as one HPA's request does after a poll.
func BenchmarkDemand(b *testing.B) {
	var names []string
	var series string
	for n := range 10 {
		names = append(names, fmt.Sprint("web-", n))
		e := steady(names[n], 20)
		e.batches = append(around(20), e.batches[:15]...)
		series += chatPod(e) + e.gauge("vllm:kv_cache_usage_perc", func(batch float64) float64 { return batch / 200 })
	}
	w := scene.Scenario{Pods: scene.Siblings(names...), Series: series}.Build(b)
	b.ReportAllocs()
	for b.Loop() {
		w.Read(b, "group gpu_demand")
	}
}

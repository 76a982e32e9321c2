package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// llmSeries gives each series' reading from the time in seconds and a noise from 0 to 99.
// The pods run about 20 requests, at 25 ms a token. The counters' noise is less than their growth in one scrape.
var llmSeries = map[string]func(seconds, noise float64) float64{
	"vllm:num_requests_running":              func(_, noise float64) float64 { return 15 + float64(int(noise/10)) },
	"vllm:num_requests_waiting":              func(_, _ float64) float64 { return 0 },
	"vllm:kv_cache_usage_perc":               func(_, noise float64) float64 { return 0.1 + noise/1000 },
	"vllm:request_success_total":             func(seconds, noise float64) float64 { return 4*seconds + noise/10 },
	"vllm:generation_tokens_total":           func(seconds, noise float64) float64 { return 800*seconds + 10*noise },
	"vllm:inter_token_latency_seconds_sum":   func(seconds, noise float64) float64 { return 20*seconds + noise/2 },
	"vllm:inter_token_latency_seconds_count": func(seconds, noise float64) float64 { return 796*seconds + 10*noise },
	"vllm:prompt_tokens_total":               func(seconds, noise float64) float64 { return 4000*seconds + 50*noise },
	"vllm:time_to_first_token_seconds_sum":   func(seconds, noise float64) float64 { return 0.8*seconds + noise/50 },
}

func (f *fleet) writeLLMSeries(out io.Writer, name string, span time.Duration) {
	now := time.Now()
	for i, t := range f.snapshot() {
		var values []string
		for at := now.Add(-span).Truncate(scrapeInterval).Add(scrapeInterval); at.Before(now); at = at.Add(scrapeInterval) {
			value := llmSeries[name](at.Sub(t.from).Seconds(), float64(reading(t.slot, at, 100)))
			values = append(values, fmt.Sprintf(`[%d.001,"%.3f"]`, at.Unix(), value))
		}
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		const series = `{"metric":{"__name__":%q,"container":"main","engine":"0","job":"vllm","model_name":"model","namespace":%q,"pod":%q},"values":[%s]}`
		fmt.Fprintf(out, series, name, namespaceOf(t.slot), t.name, strings.Join(values, ","))
	}
}

func demandPath(i int) string { return hpaPath(i, gpu.DemandMetric) }

// llm measures fleets in which every workload scales on gpu_demand.
func (b *bench) llm() error {
	b.fleet.runsLLMs = true
	address, err := b.ServeTLS(&b.fleet)
	if err != nil {
		return err
	}
	fmt.Println("| GPUs | LLM pods | Values after a start | Millicores, with HPAs | Peak memory |\n|--:|--:|--:|--:|--:|")
	pods := 0
	for _, size := range []int{2500, 10_000} {
		if err := errors.Join(b.addPods(pods, size, gpusPerPod), b.measureLLMs("https://"+address, size)); err != nil {
			return err
		}
		pods = size
	}
	return nil
}

func (b *bench) measureLLMs(backend string, pods int) error {
	start := time.Now()
	a, err := b.start(backend, ourBinary)
	if err != nil {
		return err
	}
	defer a.Kill()
	if err := b.Await(3*time.Minute, func() error { return a.checkDemand(pods - 1) }); err != nil {
		return err
	}
	took := time.Since(start)
	const polls = 6
	defer a.recordProfile()()
	serving, err := millicores(func() error { return a.sweep(pods, polls, demandPath) }, a.Process)
	fmt.Printf("| %d | %d | %.1f s | %.0f | %.0f MiB |\n", pods*gpusPerPod, pods, took.Seconds(), serving, a.memoryMiB("VmHWM"))
	return errors.Join(err, a.checkDemand(0))
}

// checkDemand tells a value that comes from the servers' series from the GPUs' mean utilization, which is 50.
func (a *adapter) checkDemand(i int) error {
	values, err := a.values(demandPath(i))
	for _, value := range values {
		if percent := value.Value.AsApproximateFloat64(); percent < 60 || percent > 100 {
			return fmt.Errorf("%s reads %g, want from 60 to 100", value.DescribedObject.Name, percent)
		}
	}
	return err
}

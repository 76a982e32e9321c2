package lab

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

const memoryMiB = 80_000

// exporterPage is what dcgm-exporter would expose on a node, in its default mode.
func (f *Fleet) exporterPage(name string) (page string, up bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodes[name]
	if n == nil || n.Exporter.Dead {
		return "", false
	}
	n.Exporter.Dead = n.Exporter.LastGasp
	if n.Exporter.Frozen && n.lastPage != "" {
		return n.lastPage, true
	}
	var out strings.Builder
	device := 0
	for sharers := range slices.Chunk(n.slots, max(1, n.Sharers)) {
		card, slice := device/max(1, n.Slices), device%max(1, n.Slices)
		device++
		labels := fmt.Sprintf(`gpu="%d",UUID="GPU-%s-%d",device="nvidia%d",modelName="Simulated",Hostname=%q`, card, name, card, card, name)
		if n.Slices > 0 {
			labels += fmt.Sprintf(`,GPU_I_ID="%d",GPU_I_PROFILE="1g.10gb"`, slice+1)
		}
		busy, memory, last := f.activity(sharers)
		if last != nil && !n.Exporter.NoPodLabels {
			labels += fmt.Sprintf(`,container=%q,namespace=%q,pod=%q`, last.pod.Spec.Containers[0].Name, last.pod.Namespace, last.pod.Name)
		}
		field := func(field string, value float64) { fmt.Fprintf(&out, "DCGM_FI_%s{%s} %g\n", field, labels, value) }
		switch {
		case n.Exporter.Garbage:
			field("DEV_GPU_UTIL", math.MaxUint32)
		case n.Slices == 0:
			field("DEV_GPU_UTIL", math.Round(100*busy))
		}
		if !n.Exporter.NoProfiling {
			field("PROF_GR_ENGINE_ACTIVE", busy)
		}
		field("DEV_FB_USED", math.Round(memory*memoryMiB))
		field("DEV_FB_FREE", memoryMiB-math.Round(memory*memoryMiB))
		field("DEV_GPU_TEMP", math.Round(30+60*busy))
		field("DEV_POWER_USAGE", 70+600*busy+rand.Float64())
	}
	n.lastPage = out.String()
	return n.lastPage, true
}

// activity returns how busy and how full a device is, and the pod that the exporter credits with it.
func (f *Fleet) activity(sharers []*worker) (busy, memory float64, last *worker) {
	for _, w := range sharers {
		if w == nil {
			continue
		}
		load, share := f.workload(w.pod.Namespace), 0.0
		if last = w; slices.Contains(load.serving, w) {
			share = load.busy()
		}
		if load.Batch > 0 {
			busy, memory = busy+math.Ceil(share), memory+0.95
		} else {
			busy, memory = busy+share, memory+0.8*share
		}
	}
	return min(1, busy), min(1, memory), last
}

// serversPage has what each vLLM pod exposes, and the pages given to Expose.
func (f *Fleet) serversPage() string {
	var out strings.Builder
	f.mu.Lock()
	for namespace := range f.workloads {
		load := f.workload(namespace)
		if load.Batch == 0 {
			continue
		}
		for _, w := range load.serving {
			labels := fmt.Sprintf(`{engine="0",model_name="simulated",namespace=%q,pod=%q}`, namespace, w.pod.Name)
			fmt.Fprintln(&out, "vllm:num_requests_running"+labels, load.busy()*load.Batch)
			fmt.Fprintln(&out, "vllm:num_requests_waiting"+labels, load.waiting())
			fmt.Fprintln(&out, "vllm:kv_cache_usage_perc"+labels, load.busy()*0.9)
			fmt.Fprintln(&out, "vllm:request_success_total"+labels, w.finished)
		}
	}
	pages := slices.Collect(maps.Values(f.pages))
	f.mu.Unlock()
	for _, page := range pages {
		out.WriteString(page())
	}
	return out.String()
}

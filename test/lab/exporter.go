package lab

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const memoryMiB = 80_000

// reading is what an exporter saw of one device.
type reading struct {
	// busy and memory are from 0 to 1.
	busy, memory, watts float64
	// holder is the pod that the exporter credits with the device, or nil.
	holder *worker
}

// exporterPage is what dcgm-exporter would expose on a node, in its default mode.
func (f *Fleet) exporterPage(name string) (page string, up bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodes[name]
	if n == nil || n.Exporter.Dead || n.losesScrape() {
		return "", false
	}
	n.Exporter.Dead = n.Exporter.LastGasp
	if n.Exporter.Frozen && n.lastPage != "" {
		return n.lastPage, true
	}
	f.refresh(n)
	var out strings.Builder
	for device, r := range n.readings {
		n.writeDevice(&out, n.labels(name, device, r.holder), r)
	}
	n.lastPage = out.String()
	return n.lastPage, true
}

func (n *node) losesScrape() bool {
	n.lostLast = !n.lostLast && rand.Float64() < lostScrapes
	return n.lostLast
}

// refresh looks at the devices again, if it is time. Until then the exporter repeats itself.
func (f *Fleet) refresh(n *node) {
	due := time.Now().Truncate(ExporterRefresh)
	if !due.After(n.refreshed) {
		return
	}
	n.refreshed = due
	n.readings = nil
	for sharers := range slices.Chunk(n.slots, max(1, n.Sharers)) {
		n.readings = append(n.readings, f.read(sharers))
	}
}

func (f *Fleet) read(sharers []*worker) reading {
	var r reading
	for _, w := range sharers {
		if w == nil {
			continue
		}
		r.holder = w
		load := f.workload(w.pod.Namespace)
		share := load.busy(w)
		r.busy += share
		if load.Batch > 0 {
			r.memory += 0.95
		} else {
			r.memory += 0.8 * share
		}
	}
	r.busy = min(1, r.busy)
	r.memory = min(1, r.memory)
	r.watts = 70 + 600*r.busy + rand.Float64()
	return r
}

func (n *node) labels(name string, device int, holder *worker) string {
	card, slice := device/max(1, n.Slices), device%max(1, n.Slices)
	labels := fmt.Sprintf(`gpu="%d",UUID="GPU-%s-%[1]d",device="nvidia%[1]d",modelName="Simulated",Hostname=%[2]q`, card, name)
	labels += fmt.Sprintf(`,DCGM_FI_DRIVER_VERSION=%q`, changingLabel())
	if n.Slices > 0 {
		labels += fmt.Sprintf(`,GPU_I_ID="%d",GPU_I_PROFILE="1g.10gb"`, slice+1)
	}
	if holder != nil && !n.Exporter.NoPodLabels {
		labels += fmt.Sprintf(`,container=%q,namespace=%q,pod=%q`, holder.pod.Spec.Containers[0].Name, holder.pod.Namespace, holder.pod.Name)
	}
	return labels
}

func (n *node) writeDevice(out *strings.Builder, labels string, r reading) {
	field := func(field string, value float64) { fmt.Fprintf(out, "DCGM_FI_%s{%s} %g\n", field, labels, value) }
	switch {
	case n.Exporter.Garbage:
		field("DEV_GPU_UTIL", math.MaxUint32)
	case n.Slices == 0:
		field("DEV_GPU_UTIL", math.Round(100*r.busy))
	}
	if !n.Exporter.NoProfiling {
		field("PROF_GR_ENGINE_ACTIVE", r.busy)
	}
	used := math.Round(r.memory * memoryMiB)
	field("DEV_FB_USED", used)
	field("DEV_FB_FREE", memoryMiB-used)
	field("DEV_GPU_TEMP", math.Round(30+60*r.busy))
	field("DEV_POWER_USAGE", r.watts)
}

// serversPage has what each vLLM pod and each picker exposes, and the pages given to Expose.
func (f *Fleet) serversPage() string {
	var out strings.Builder
	f.mu.Lock()
	for namespace := range f.workloads {
		w := f.workload(namespace)
		w.writeServers(&out, namespace)
		w.writePicker(&out, namespace)
	}
	pages := slices.Collect(maps.Values(f.pages))
	f.mu.Unlock()
	for _, page := range pages {
		out.WriteString(page())
	}
	return out.String()
}

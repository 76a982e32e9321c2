package promise

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

const (
	scrapeSeconds  = 15
	refreshSeconds = 30

	// Each reading is in proportion to a pod's work, because only such a metric gives a right size.
	memoryMiB       = 80_000
	wattsPerWork    = 5
	capacity        = 20
	waitingPerWork  = 0.005
	requestsPerWork = 0.02

	// The running requests are the exception. With n of them, a token takes baseTime x (1 + n/knee).
	baseTime, knee = 0.02, 10.0
	tokensPerWork  = capacity / (baseTime * (1 + capacity/knee)) / 100
)

// runningAt is the batch that keeps up with so much work.
func runningAt(work float64) float64 {
	ifAlone := work * tokensPerWork * baseTime
	return ifAlone / (1 - ifAlone/knee)
}

// store is Prometheus's samples.
type store struct {
	mu     sync.Mutex
	series []fixture.Series
	byKey  map[string]int
}

func newStore() *store { return &store{byKey: map[string]int{}} }

func (s *store) add(name string, labels gpu.Labels, value float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := name
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		key += "," + label + "=" + labels[label]
	}
	i, known := s.byKey[key]
	if !known {
		i = len(s.series)
		s.byKey[key] = i
		s.series = append(s.series, fixture.Series{Labels: with(labels, "__name__", name)})
	}
	s.series[i].Samples = append(s.series[i].Samples, gpu.Sample{At: gpu.At(time.Now()), Value: value})
}

func (s *store) all() []fixture.Series {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.series)
}

func with(labels gpu.Labels, name, value string) gpu.Labels {
	labels = maps.Clone(labels)
	labels[name] = value
	return labels
}

// scrapeSettings is what disturbances can change about the series.
type scrapeSettings struct {
	// track is a pod label that the scrape copies, and cluster an external label.
	track, cluster string
	model          string
	// lossRate is the part of the scrapes that fail.
	lossRate float64
	// errorsSince is the second from which servers have counted an error, or 0.
	errorsSince int
	// otherTenant adds series of another namespace, with other cluster labels.
	otherTenant bool
}

func tidyScrapes() scrapeSettings {
	return scrapeSettings{track: "stable", cluster: "main", model: "m0"}
}

// exporter is the dcgm-exporter of a pod's node. It looks at the GPU every 30 s, whenever it is scraped.
type exporter struct {
	scrapePhase, refreshPhase int
	// work is its last reading. seesPod is set once that reading names the pod.
	work          float64
	seesPod, down bool
}

func (w *world) scrapeAll() {
	isDue := func(phase int) bool {
		return w.second%scrapeSeconds == phase && w.random.Float64() >= w.scrapes.lossRate
	}
	for _, p := range w.pods {
		e := &p.exporter
		if w.second%refreshSeconds == e.refreshPhase {
			e.work = p.work
			e.seesPod = p.role != gateway && !p.arrived.IsZero()
		}
		if e.seesPod && !e.down && isDue(e.scrapePhase) {
			w.scrapeExporter(p)
		}
		if p.running() && !p.unreachable && isDue(p.scrapePhase) {
			w.scrapePod(p)
		}
	}
	if w.scrapes.otherTenant && isDue(0) {
		w.scrapeOtherTenant()
	}
}

func (w *world) scrapeExporter(p *pod) {
	labels := gpu.Labels{
		"UUID": p.node, "Hostname": p.node, "cluster": w.scrapes.cluster,
		"exported_namespace": fixture.Namespace, "exported_pod": p.name,
	}
	work := p.exporter.work
	used := math.Round(work / 100 * memoryMiB)
	for field, value := range map[string]float64{
		"DEV_GPU_UTIL":            math.Round(work),
		"DEV_FB_USED":             used,
		"DEV_FB_FREE":             memoryMiB - used,
		"DEV_GPU_TEMP":            math.Round(work),
		"DEV_POWER_USAGE":         work * wattsPerWork,
		"PROF_SM_ACTIVE":          work / 100,
		"PROF_PIPE_TENSOR_ACTIVE": work / 100,
		"PROF_DRAM_ACTIVE":        work / 100,
	} {
		w.store.add("DCGM_FI_"+field, labels, value)
	}
}

func (w *world) scrapePod(p *pod) {
	labels := gpu.Labels{"namespace": fixture.Namespace, "pod": p.name, "track": w.scrapes.track, "cluster": w.scrapes.cluster}
	switch p.role {
	case gateway:
		const gateways = 2
		w.store.add("gateway_requests", with(labels, "backend", "web"), w.load/gateways)
	case server:
		w.scrapeServer(p, labels)
	}
}

func (w *world) scrapeServer(p *pod, labels gpu.Labels) {
	engine := with(labels, "model_name", w.scrapes.model)
	w.store.add("vllm:num_requests_running", engine, runningAt(p.work))
	w.store.add("vllm:num_requests_waiting", engine, p.work*waitingPerWork)
	w.store.add("vllm:kv_cache_usage_perc", engine, runningAt(p.work)/capacity)
	w.store.add("vllm:request_success_total", engine, p.finished)
	w.store.add("vllm:generation_tokens_total", engine, p.finished/requestsPerWork*tokensPerWork)
	w.store.add("vllm:inter_token_latency_seconds_sum", engine, p.requestSeconds)

	w.store.add("jobs_in_progress", labels, p.work)
	w.store.add("jobs_in_progress_percent", labels, p.work*100)
	w.store.add("answers_total", with(labels, "code", "200"), p.finished)
	if w.scrapes.errorsSince > 0 {
		w.store.add("answers_total", with(labels, "code", "500"), 1)
	}
}

func (w *world) scrapeOtherTenant() {
	for _, cluster := range []string{"east", "west"} {
		labels := gpu.Labels{"namespace": "other", "pod": podName(server, 0, 1), "cluster": cluster}
		w.store.add("vllm:num_requests_waiting", labels, 0)
		w.store.add("gateway_requests", with(labels, "backend", "web"), 0)
	}
}

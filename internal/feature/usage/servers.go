package usage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/recorded"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// server is a workload that runs an LLM server. Its GPUs read 100% with one request, so its use comes from its load.
type server struct {
	pods []*Pod
	// podHours are those in which its cards reported.
	podHours float64
	load     ServerLoad
}

// The pod-hours of the cards and those of the load are sampled differently, so they never agree exactly.
const (
	// allCovered is the part of a server's time from which its load counts as known throughout.
	allCovered = 0.95
	// exactWithin is how far apart the bounds of a load may be, as a part of the pods' time, for it to count as exact.
	exactWithin = 0.02
)

func (p *Pod) workload() gpu.Ref { return gpu.Ref{Namespace: p.Namespace, Name: p.Workload} }

// Servers returns a request for each LLM workload. Call it after the last part, and give the replies to AddLoad.
func (s *Summary) Servers() (requests []LoadRequest) {
	s.servers = map[gpu.Ref]*server{}
	for _, pod := range s.pods {
		if pod.LLMServer {
			s.servers[pod.workload()] = &server{}
		}
	}
	for _, pod := range s.pods {
		if found := s.servers[pod.workload()]; found != nil {
			found.add(pod)
		}
	}
	for _, workload := range slices.SortedFunc(maps.Keys(s.servers), byName) {
		requests = append(requests, LoadRequest{Workload: workload, Span: s.Span})
	}
	return requests
}

func byName(a, b gpu.Ref) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (s *server) add(pod *Pod) {
	s.pods = append(s.pods, pod)
	for _, stay := range pod.Stays {
		s.podHours += stay.hours()
	}
}

// AddLoad takes the reply to one of the requests of Servers.
func (s *Summary) AddLoad(workload gpu.Ref, load *ServerLoad) { s.servers[workload].load = *load }

// use spreads the workload's load evenly over its pods, and takes its upper bound. Where the load is unknown, the utilization stays.
func (s *server) use(pod Hours) (used float64, isBound bool) {
	covered := s.load.Ran / s.podHours
	if covered >= allCovered {
		covered = 1
	}
	byLoad := (pod.Held - pod.NoData) * s.load.Busy.High / s.load.Ran
	isExact := covered == 1 && s.load.Busy.High-s.load.Busy.Low <= exactWithin*s.load.Ran
	return covered*byLoad + (1-covered)*pod.Used, !isExact
}

// RightSize compares what an LLM workload ran with what its load needed. A saving below 0 means that it needed more.
type RightSize struct {
	Namespace string       `json:"namespace"`
	Workload  string       `json:"workload"`
	Kind      cluster.Kind `json:"kind"`
	// KnownHours is the time in which it ran with a known load.
	KnownHours float64 `json:"knownHours"`
	// PodHours are those that ran with a known load, and NeededPodHours those of a right-sized autoscaler.
	PodHours       float64        `json:"podHours"`
	NeededPodHours recorded.Range `json:"neededPodHours"`
	GPUsPerPod     float64        `json:"gpusPerPod"`
	// Price is the mean of its GPU-hours, or 0 if it has none.
	Price float64 `json:"price,omitempty"`
	// SavedHours are GPU-hours.
	SavedHours recorded.Range  `json:"savedHours"`
	SavedCost  *recorded.Range `json:"savedCost,omitempty"`
	WhyRange   string          `json:"whyRange,omitempty"`
	// LowerBoundPercent is the part of PodHours in which the pods were full, so that more may have been needed.
	LowerBoundPercent float64 `json:"lowerBoundPercent,omitempty"`
	// Replay is the command that simulates it. The plugin sets it.
	Replay string `json:"replay"`
}

// leastChange is the part of a workload's pod-hours from which another size is worth a word.
const leastChange = 0.05

// RightSizes lists the LLM workloads that an autoscaler would have sized differently, the largest sure saving first.
func (s *Summary) RightSizes() []RightSize {
	sizes := []RightSize{}
	for _, workload := range slices.SortedFunc(maps.Keys(s.servers), byName) {
		server := s.servers[workload]
		load := server.load
		mayShrink := load.RightSized.Low < (1-leastChange)*load.Ran
		mustGrow := load.RightSized.Low > (1+leastChange)*load.Ran
		if server.kind() != "" && (mayShrink || mustGrow) {
			sizes = append(sizes, s.rightSize(workload, server))
		}
	}
	sureCost := func(size RightSize) *float64 { return new(size.Price * size.SavedHours.Low) }
	slices.SortStableFunc(sizes, func(a, b RightSize) int {
		return cmp.Or(dearestFirst(sureCost(a), sureCost(b)), cmp.Compare(b.SavedHours.Low, a.SavedHours.Low))
	})
	return sizes
}

// kind is empty for a workload that no autoscaler can size.
func (s *server) kind() (kind cluster.Kind) {
	for _, pod := range s.pods {
		kind = max(kind, pod.Kind)
	}
	return kind
}

func (s *Summary) rightSize(workload gpu.Ref, server *server) RightSize {
	var held, cost, gpuHours float64
	hasPrice := false
	for _, pod := range server.pods {
		price, isKnown := s.Prices.ofPod(pod)
		hasPrice = hasPrice || isKnown
		held += pod.Held
		cost += price * pod.Held
		for i, gpus := range pod.trueGPUs() {
			gpuHours += gpus * pod.Stays[i].hours()
		}
	}
	load := server.load
	size := RightSize{
		Namespace: workload.Namespace, Workload: workload.Name, Kind: server.kind(),
		KnownHours: load.Existed, PodHours: load.Ran, NeededPodHours: load.RightSized, WhyRange: load.WhyRange,
		GPUsPerPod: gpuHours / server.podHours, Price: cost / held,
		LowerBoundPercent: 100 * load.Saturated / load.Ran,
	}
	size.SavedHours.Low = size.GPUsPerPod * (load.Ran - load.RightSized.High)
	size.SavedHours.High = size.GPUsPerPod * (load.Ran - load.RightSized.Low)
	if hasPrice {
		size.SavedCost = &recorded.Range{Low: size.Price * size.SavedHours.Low, High: size.Price * size.SavedHours.High}
	}
	return size
}

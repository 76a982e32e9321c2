package usage

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Summary adds up parts. They must come in order of time.
type Summary struct {
	Span
	Gaps      []Span
	FreeHours float64
	// IsOld is set if a part came from an adapter that knows nothing of GPU models, labels or the load of LLM servers.
	IsOld bool
	// LacksCluster is to be set if the parts were measured without a list of pods.
	LacksCluster bool
	// Prices are to be set before the results are read.
	Prices Prices

	pods      map[PodKey]*Pod
	workloads map[gpu.Ref]*Workload
	servers   map[gpu.Ref]*server
	free      map[Cards]float64
	// lastSeen is by name, since a StatefulSet's pod may have been on several nodes.
	lastSeen map[gpu.Ref]time.Time
}

// NewSummary returns an empty one.
func NewSummary(span Span) *Summary {
	return &Summary{Span: span, free: map[Cards]float64{}, pods: map[PodKey]*Pod{}, workloads: map[gpu.Ref]*Workload{}, lastSeen: map[gpu.Ref]time.Time{}}
}

// Add takes the next part.
func (s *Summary) Add(part *Part) {
	s.IsOld = s.IsOld || part.Revision < revision
	s.FreeHours += part.FreeHours
	for _, free := range part.Free {
		s.free[free.Cards] += free.Hours
	}
	for _, gap := range part.Gaps {
		s.Gaps = joinSpan(s.Gaps, gap)
	}
	for _, pod := range part.Pods {
		s.addPod(pod)
	}
	for _, w := range part.Workloads {
		s.addWorkload(w)
	}
}

func (s *Summary) addPod(next *Pod) {
	if seen := next.lastStay().To; seen.After(s.lastSeen[next.ref()]) {
		s.lastSeen[next.ref()] = seen
	}
	pod := s.pods[next.PodKey]
	if pod == nil {
		s.pods[next.PodKey] = next
		return
	}
	pod.add(next.Hours)
	for model, hours := range next.HeldByModel {
		if pod.HeldByModel != nil { // during an upgrade, an old adapter may have made the first part
			pod.HeldByModel[model] += hours
		}
	}
	pod.Label = cmp.Or(next.Label, pod.Label)
	pod.Runs, pod.IsDeleted = next.Runs, next.IsDeleted
	pod.LLMServer = pod.LLMServer || next.LLMServer
	pod.LastBusy = cmp.Or(next.LastBusy, pod.LastBusy)
	for _, stay := range next.Stays {
		pod.addStay(stay)
	}
}

func (s *Summary) addWorkload(next *Workload) {
	ref := gpu.Ref{Namespace: next.Namespace, Name: next.Name}
	w := s.workloads[ref]
	if w == nil {
		s.workloads[ref] = next
		return
	}
	for need, instants := range next.InstantsByNeed {
		w.InstantsByNeed[need] += instants
	}
	for percent, instants := range next.InstantsByPercent {
		w.InstantsByPercent[percent] += instants
	}
	w.PeakMemory = max(w.PeakMemory, next.PeakMemory)
	if w.Model != next.Model {
		w.Model = ""
	}
}

// Free returns the cards that no pod held, the dearest first. Only a summary of the whole cluster has them.
func (s *Summary) Free() []FreeCards {
	free := []FreeCards{}
	for cards, hours := range s.free {
		found := FreeCards{Cards: cards, Hours: hours}
		if price, isKnown := s.Prices.Of(cards.Model); isKnown {
			found.Cost = new(price * hours)
		}
		free = append(free, found)
	}
	slices.SortFunc(free, func(a, b FreeCards) int {
		return cmp.Or(dearestFirst(a.Cost, b.Cost), cmp.Compare(b.Hours, a.Hours), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Model, b.Model))
	})
	return free
}

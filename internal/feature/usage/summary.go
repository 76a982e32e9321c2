package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Summary adds up parts. They must come in order of time.
type Summary struct {
	Span
	Gaps      []Span
	FreeHours float64

	pods      map[PodKey]*Pod
	workloads map[gpu.Ref]*Workload
	// lastSeen is by name, since a StatefulSet's pod may have been on several nodes.
	lastSeen map[gpu.Ref]time.Time
}

// NewSummary returns an empty one.
func NewSummary(span Span) *Summary {
	return &Summary{Span: span, pods: map[PodKey]*Pod{}, workloads: map[gpu.Ref]*Workload{}, lastSeen: map[gpu.Ref]time.Time{}}
}

// Add takes the next part.
func (s *Summary) Add(part *Part) {
	s.FreeHours += part.FreeHours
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

func (p *Pod) lastStay() Stay { return p.Stays[len(p.Stays)-1] }

// stillHolds reports whether a pod exists, has not moved, and was not seen to leave its cards.
func (s *Summary) stillHolds(p *Pod) bool {
	stay := p.lastStay()
	hasMoved := s.lastSeen[p.ref()].After(stay.To)
	return p.Runs && !hasMoved && (stay.To.Equal(s.To) || stay.ThenSilent)
}

// hoursOf adds the times in which a pod's cards were silent. It had them before and after, so it held them then too.
func (s *Summary) hoursOf(p *Pod) Hours {
	hours := p.Hours
	addSilence := func(before Stay, until time.Time) {
		silent := before.GPUs * until.Sub(before.To).Hours()
		hours.add(Hours{Held: silent, NoData: silent})
	}
	for i := 1; i < len(p.Stays); i++ {
		if before := p.Stays[i-1]; before.ThenSilent {
			addSilence(before, p.Stays[i].From)
		}
	}
	if s.stillHolds(p) {
		addSilence(p.lastStay(), s.To)
	}
	return hours
}

// Grouping is what a row is about.
type Grouping string

// The groupings.
const (
	ByNamespace Grouping = "namespace"
	ByWorkload  Grouping = "workload"
	ByNode      Grouping = "node"
)

// Group names a row. Only the fields of its grouping are set.
type Group struct {
	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload,omitempty"`
	Node      string `json:"node,omitempty"`
}

// Row is the hours of one group.
type Row struct {
	Group
	Hours
	// LLMServer is set if some of its pods run one. Their use is then at most what Used says.
	LLMServer bool `json:"llmServer,omitempty"`
}

func (by Grouping) groupOf(pod *Pod) Group {
	switch by {
	case ByNamespace:
		return Group{Namespace: pod.Namespace}
	case ByNode:
		return Group{Node: pod.Node}
	default:
		return Group{Namespace: pod.Namespace, Workload: pod.Workload}
	}
}

// Rows returns the groups, the most idle hours first, and their total.
func (s *Summary) Rows(by Grouping) (rows []*Row, total Row) {
	groups := map[Group]*Row{}
	for _, pod := range s.pods {
		group := by.groupOf(pod)
		if groups[group] == nil {
			groups[group] = &Row{Group: group}
		}
		for _, row := range []*Row{groups[group], &total} {
			row.add(s.hoursOf(pod))
			row.LLMServer = row.LLMServer || pod.LLMServer
		}
	}
	rows = slices.SortedFunc(maps.Values(groups), func(a, b *Row) int {
		return cmp.Or(cmp.Compare(b.Idle(), a.Idle()), cmp.Compare(fmt.Sprint(a.Group), fmt.Sprint(b.Group)))
	})
	return rows, total
}

package usage

import (
	"cmp"
	"math"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/podnames"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// busyFrom is the utilization, from 0 to 1, above which a pod is not idle.
const busyFrom = 0.02

// part turns the instants into hours. memory has each pod's peak, and llmServers has the pods with an LLM server's series.
func (m *meter) part(memory, llmServers map[gpu.Ref]float64) *Part {
	part := &Part{Revision: revision, Pods: []*Pod{}, Workloads: []*Workload{}, Gaps: m.gaps()}
	if m.Namespace == "" {
		for cards, hours := range m.free {
			part.FreeHours += hours
			part.Free = append(part.Free, FreeCards{Cards: cards, Hours: hours})
		}
	}
	members := map[gpu.Ref][]PodKey{}
	for key, meter := range m.pods {
		pod := m.podOf(key, meter.points)
		pod.HeldByModel = meter.heldByModel
		_, hasLLMSeries := llmServers[key.ref()]
		pod.LLMServer = pod.LLMServer || hasLLMSeries
		part.Pods = append(part.Pods, pod)
		workload := gpu.Ref{Namespace: key.Namespace, Name: pod.Workload}
		members[workload] = append(members[workload], key)
	}
	for workload, pods := range members {
		part.Workloads = append(part.Workloads, m.workloadOf(workload, pods, memory))
	}
	return part
}

func (k PodKey) ref() gpu.Ref { return gpu.Ref{Namespace: k.Namespace, Name: k.Name} }

func (m *meter) spanOf(point int) Span { return Span{From: m.instant(point - 1), To: m.instant(point)} }

func (m *meter) gaps() []Span {
	var gaps []Span
	for point := range m.Points {
		if !m.reported[point] {
			gaps = joinSpan(gaps, m.spanOf(point))
		}
	}
	return gaps
}

// joinSpan adds a later span, which lengthens the last one if they touch.
func joinSpan(spans []Span, next Span) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].To.Equal(next.From) {
		spans[last].To = next.To
		return spans
	}
	return append(spans, next)
}

// workloadName goes by the pod's name if it is gone. A Job's pod does too, since its name leads on to the CronJob.
func workloadName(pod string, live *cluster.Pod) string {
	if live == nil || live.Template.Reference().Kind == string(cluster.Job) {
		return podnames.Workload(pod)
	}
	return cmp.Or(live.Template.Reference().Name, podnames.Workload(pod))
}

// scalableKind is empty for a bare pod and for a Job's.
func scalableKind(pod string, live *cluster.Pod) cluster.Kind {
	if live != nil {
		kind := cluster.Kind(live.Template.Reference().Kind)
		if role := kinds.Of(kind).Role; role == kinds.Batch || string(kind) == kinds.DaemonSet.Name {
			return ""
		}
		return kind
	}
	switch {
	case podnames.IsOfDeployment(pod):
		return cluster.Deployment
	case podnames.HasOrdinal(pod):
		return cluster.StatefulSet
	default:
		return ""
	}
}

func (m *meter) podOf(key PodKey, points []podPoint) *Pod {
	live := m.mirror.Pod(key.ref())
	pod := &Pod{PodKey: key, Workload: workloadName(key.Name, live), IsDeleted: live == nil && m.mirror.HasNode(key.Node)}
	pod.Kind = scalableKind(key.Name, live)
	if live != nil {
		pod.Runs = live.State != cluster.Finished && live.HoldsDevice
		pod.LLMServer = live.RunsLLM
	}
	step := m.Step.Hours()
	for i, point := range points {
		if point.held == 0 {
			continue
		}
		pod.add(Hours{Held: float64(point.held) * step, Used: float64(point.used) * step, NoData: float64(point.held-point.measured) * step})
		stay := Stay{Span: m.spanOf(i), GPUs: float64(point.held), Reporting: int(point.devices), ThenSilent: point.thenSilent}
		// Several devices that a pod asked for may be parts of one card, unless its cards are whole.
		hasWholeCards := stay.GPUs == float64(stay.Reporting)
		if live != nil && hasWholeCards && gpu.At(stay.From) >= live.Arrived {
			stay.Asked = int(live.Devices)
		}
		pod.addStay(stay)
		// A pod with no reading is not known to be idle.
		if point.used > busyFrom*point.held || point.measured == 0 {
			pod.LastBusy = m.instant(i)
		}
	}
	return pod
}

func (s Stay) goesOnAs(next Stay) bool {
	return s.To.Equal(next.From) && s.GPUs == next.GPUs && s.Reporting == next.Reporting && s.Asked == next.Asked
}

// addStay adds a later stay, which lengthens the last one if nothing has changed.
func (p *Pod) addStay(next Stay) {
	if n := len(p.Stays); n > 0 && p.Stays[n-1].goesOnAs(next) {
		next.From = p.Stays[n-1].From
		p.Stays = p.Stays[:n-1]
	}
	p.Stays = append(p.Stays, next)
}

func (m *meter) workloadOf(ref gpu.Ref, pods []PodKey, memory map[gpu.Ref]float64) *Workload {
	w := &Workload{Namespace: ref.Namespace, Name: ref.Name, InstantsByNeed: map[int]int{}, InstantsByPercent: map[int]int{}, Minimum: m.minimumOf(ref)}
	w.Model = m.pods[pods[0]].model
	for _, key := range pods {
		w.PeakMemory = max(w.PeakMemory, memory[key.ref()])
		if m.pods[key].model != w.Model || w.Model == notOneCard {
			w.Model = ""
		}
	}
	for point := range m.Points {
		var utilizations []float64
		for _, key := range pods {
			if p := m.pods[key].points[point]; p.measured > 0 {
				utilizations = append(utilizations, float64(p.used/p.measured))
			}
		}
		if utilizations != nil {
			w.InstantsByNeed[int(math.Ceil(gpu.Sum.Of(utilizations)/hpa.UsualLoad))]++
			w.InstantsByPercent[int(math.Round(100*gpu.Mean.Of(utilizations)))]++
		}
	}
	return w
}

func (m *meter) minimumOf(workload gpu.Ref) int {
	for _, autoscaler := range m.mirror.Autoscalers(workload.Namespace) {
		if autoscaler.Target.Name == workload.Name {
			return int(autoscaler.Min)
		}
	}
	for _, kind := range []cluster.Kind{cluster.Deployment, cluster.StatefulSet} {
		if object := m.mirror.Object(kind, workload); object != nil {
			return len(m.mirror.Members(kind, object))
		}
	}
	return 0
}

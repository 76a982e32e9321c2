package usage

import (
	"cmp"
	"math"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/podnames"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// busyFrom is the utilization, from 0 to 1, above which a pod is not idle.
const busyFrom = 0.02

// part turns the instants into hours. The maps have each pod's peak memory and running requests.
func (m *meter) part(memory, running map[gpu.Ref]float64) *Part {
	part := &Part{Pods: []*Pod{}, Workloads: []*Workload{}, Gaps: m.gaps()}
	if m.Namespace == "" {
		part.FreeHours = m.free
	}
	members := map[gpu.Ref][]PodKey{}
	for key, meter := range m.pods {
		pod := m.podOf(key, meter.points)
		_, countsRequests := running[key.ref()]
		pod.LLMServer = pod.LLMServer || countsRequests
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

func (m *meter) podOf(key PodKey, points []podPoint) *Pod {
	pod := &Pod{PodKey: key, Workload: podnames.Workload(key.Name)}
	if live := m.mirror.Pod(key.ref()); live != nil {
		pod.Runs = live.State != cluster.Finished && live.HoldsDevice
		pod.LLMServer = live.RunsLLM
		if owner := live.Template.Reference(); owner.Kind != string(cluster.Job) { // the name leads on to its CronJob
			pod.Workload = cmp.Or(owner.Name, pod.Workload)
		}
	}
	step := m.Step.Hours()
	for i, point := range points {
		if point.held == 0 {
			continue
		}
		pod.add(Hours{Held: float64(point.held) * step, Used: float64(point.used) * step, NoData: float64(point.held-point.measured) * step})
		pod.addStay(Stay{Span: m.spanOf(i), GPUs: float64(point.held), ThenSilent: point.thenSilent})
		// A pod with no reading is not known to be idle.
		if point.used > busyFrom*point.held || point.measured == 0 {
			pod.LastBusy = m.instant(i)
		}
	}
	return pod
}

// addStay adds a later stay, which lengthens the last one if nothing has changed.
func (p *Pod) addStay(next Stay) {
	if n := len(p.Stays); n > 0 && p.Stays[n-1].To.Equal(next.From) && p.Stays[n-1].GPUs == next.GPUs {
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

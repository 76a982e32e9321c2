package offered

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// workload is the serving pods that share a load, and what gpu_demand learns from them together.
// Each part is worked out when it is first needed, and kept for the life of the Reader.
type workload struct {
	view    *attribution.View
	options Options
	// pods are oldest first.
	pods []*cluster.Pod

	anyBatches   *bool
	summedQueues *demand.Queues
	capacities   map[likeness]*demand.Capacity
}

type workloadKey struct {
	namespace string
	template  cluster.Owner
	// lonePod is set for a pod that no workload made.
	lonePod string
	options Options
}

func (r *Reader) workloadOf(of Pod, q Options) *workload {
	pod := of.Pod
	key := workloadKey{namespace: pod.Namespace, template: pod.Template, options: q}
	if pod.Template == (cluster.Owner{}) {
		key.lonePod = pod.Name
	}
	if known := r.workloads[key]; known != nil {
		return known
	}
	w := &workload{view: r.view, options: q, pods: r.view.Siblings(pod), capacities: map[likeness]*demand.Capacity{}}
	slices.SortStableFunc(w.pods, func(a, b *cluster.Pod) int {
		return cmp.Compare(attribution.ServingSince(a), attribution.ServingSince(b))
	})
	if r.workloads == nil {
		r.workloads = map[workloadKey]*workload{}
	}
	r.workloads[key] = w
	return w
}

func (w *workload) finder(pod *cluster.Pod, within attribution.Period) Finder {
	within.Until = w.options.Until
	scope := attribution.PodScope{Pod: pod, Container: w.options.Container, Period: w.view.ServingPeriod(pod).Within(within)}
	return func(signal gpu.Signal) attribution.Found { return w.view.Pod(scope, signal) }
}

// batches reports whether any of the pods counts its running requests, as only a batching server does.
func (w *workload) batches() bool {
	if w.anyBatches == nil {
		w.anyBatches = new(slices.ContainsFunc(w.pods, func(pod *cluster.Pod) bool {
			return isReported(w.finder(pod, attribution.Period{})(gpu.Running))
		}))
	}
	return *w.anyBatches
}

func (w *workload) queues() demand.Queues {
	if w.summedQueues != nil {
		return *w.summedQueues
	}
	recent := demand.RecentWindow(w.options.Window)
	var queues []demand.Queue
	for _, pod := range w.pods {
		find := w.finder(pod, attribution.Period{})
		s := server{waiting: find(gpu.Waiting), running: find(gpu.Running)}
		waiting := measure.Read(s.waiting, recent, window.Mean, gpu.Sum)
		if waiting.Omitted == "" && pod.State == cluster.Ready {
			queues = append(queues, demand.Queue{Mean: waiting.Value, Growth: s.queueGrowth(recent)})
		}
	}
	w.summedQueues = new(demand.SumUp(queues))
	return *w.summedQueues
}

// likeness is the same for pods that can do the same: one version of the template, on one kind of GPU.
type likeness struct {
	owner           cluster.Owner
	revision, model string
}

func (w *workload) likenessOf(pod *cluster.Pod) likeness {
	like := likeness{owner: pod.Owner, revision: pod.Labels.Get(appsv1.ControllerRevisionHashLabelKey)}
	if devices := w.finder(pod, attribution.Period{})(gpu.Utilization).Tracks; len(devices) > 0 {
		like.model = devices[0].Model()
	}
	return like
}

const (
	// slowStart is how long a new server may be slow, as it compiles kernels and fills its caches.
	slowStart = 2 * time.Minute
	// settled is the age at which a pod has enough samples without those.
	settled = slowStart + 3*time.Minute
	// enoughPods bounds the cost of learning. More pods would teach nothing new.
	enoughPods = 16
)

// capacityOf learns from the oldest pods that are like the given one. It leaves out their slow start, unless it has nothing else.
func (w *workload) capacityOf(pod *cluster.Pod, own demand.History) *demand.Capacity {
	like := w.likenessOf(pod)
	if known := w.capacities[like]; known != nil {
		return known
	}
	isYoung := func(pod *cluster.Pod) bool { return w.view.Now.Sub(attribution.ServingSince(pod)) < settled }
	settledPods := slices.DeleteFunc(slices.Clone(w.pods), isYoung)
	histories := w.histories(settledPods, like, slowStart)
	if len(histories) == 0 {
		histories = w.histories(w.pods, like, 0)
	}
	if len(histories) == 0 {
		histories = append(histories, own) // it has left, and was the last of its kind
	}
	w.capacities[like] = new(demand.Learn(histories, w.options.Options))
	return w.capacities[like]
}

func (w *workload) histories(pods []*cluster.Pod, like likeness, skip time.Duration) []demand.History {
	var histories []demand.History
	for _, pod := range pods {
		if len(histories) == enoughPods {
			break
		}
		if w.likenessOf(pod) != like {
			continue
		}
		period := attribution.Period{From: attribution.ServingSince(pod).Add(skip)}
		s := findServer(w.finder(pod, period))
		history := withoutChangesOfReadiness(s.history(), pod)
		if len(history) > 0 && !s.isStalled(w.view.Rules.MaxWindow) {
			histories = append(histories, history)
		}
	}
	return histories
}

// withoutChangesOfReadiness drops the intervals in which a pod's traffic stopped or came back. A pod that ran
// 10 requests for half the time would look like one that runs 5 just as slowly, as if a batch cost nothing.
func withoutChangesOfReadiness(history demand.History, pod *cluster.Pod) demand.History {
	if pod.UnreadySince == 0 {
		return history
	}
	var kept demand.History
	for n := 1; n < len(history); n++ {
		holds := func(change gpu.Time) bool { return history[n-1].At <= change && change <= history[n].At }
		if !holds(pod.UnreadySince) && !holds(pod.ReadySince) {
			kept = append(kept, history[n])
		}
	}
	return kept
}

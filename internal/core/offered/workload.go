package offered

import (
	"cmp"
	"slices"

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

	name   Name
	memory *Memory
	// finds are the Reader's.
	finds finds

	// These are nil until they are first needed.
	anyBatches   *bool
	summedQueues *demand.Queues
	known        knowledge
	shared       *gpu.Time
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
	if r.workloads == nil {
		r.workloads = map[workloadKey]*workload{}
		r.finds = finds{}
	}
	w := &workload{view: r.view, options: q, pods: r.view.Siblings(pod), memory: r.memory(), finds: r.finds, name: NameOf(pod)}
	slices.SortStableFunc(w.pods, func(a, b *cluster.Pod) int {
		return cmp.Compare(attribution.ServingSince(a), attribution.ServingSince(b))
	})
	r.workloads[key] = w
	return w
}

// scopeOf picks the samples that show a pod's work.
func scopeOf(view *attribution.View, pod *cluster.Pod, q Options) attribution.PodScope {
	period := view.ServingPeriod(pod).Within(attribution.Period{Until: q.Until})
	return attribution.PodScope{Pod: pod, Container: q.Container, Period: period}
}

func finderOf(view *attribution.View, pod *cluster.Pod, q Options) Finder {
	scope := scopeOf(view, pod, q)
	return func(signal gpu.Signal) attribution.Found { return view.Pod(scope, signal) }
}

// batches reports whether any of the pods counts its running requests, as only a batching server does.
func (w *workload) batches() bool {
	if w.anyBatches == nil {
		w.anyBatches = new(slices.ContainsFunc(w.pods, func(pod *cluster.Pod) bool {
			return isReported(finderOf(w.view, pod, w.options)(gpu.Running))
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
		s := findQueue(finderOf(w.view, pod, w.options))
		waiting := measure.Read(s.waiting, recent, window.Mean, gpu.Sum)
		if waiting.Omitted == "" && pod.State == cluster.Ready {
			queues = append(queues, demand.Queue{Mean: waiting.Value, Growth: s.queueGrowth(recent)})
		}
	}
	w.summedQueues = new(demand.SumUp(queues))
	return *w.summedQueues
}

func (w *workload) sharedSince() gpu.Time {
	if w.shared == nil {
		w.shared = new(demand.SharedSince(w.firstScrapes()))
	}
	return *w.shared
}

// firstScrapes has an entry for each pod that has enough samples for a value. It is 0 for a pod that began before the window.
func (w *workload) firstScrapes() []gpu.Time {
	longAgo := cmp.Or(w.options.Until, w.view.Now).Add(-w.options.Window - w.view.Rules.MaxSampleAge)
	var firsts []gpu.Time
	for _, pod := range w.pods {
		if attribution.ServingSince(pod) < longAgo {
			firsts = append(firsts, 0)
			continue
		}
		running := finderOf(w.view, pod, w.options)(gpu.Running)
		if measure.Read(running, w.options.Window, window.Mean, gpu.Sum).Omitted == "" {
			firsts = append(firsts, firstUsable(running).Samples[0].At)
		}
	}
	return firsts
}

// capacityOf returns what a pod can sustain. That is learned from the pods in service that are like it, or else from its own series.
func (w *workload) capacityOf(pod *cluster.Pod, own *server, pool *Pool) *Capacity {
	like := likenessOf(w.view, pod)
	if w.known == nil {
		clear(w.finds)
		w.known = w.memory.learnOnce(w.name, w.view, teachers{
			pods:        w.pods,
			container:   w.options.Container,
			finds:       w.finds,
			areHeldBack: pool.holdsBack() && w.options.isOfThePresent(),
		})
	}
	earlier := w.known.earlierThan(like)
	known, isKnown := w.known[like]
	if !isKnown { // the pod has come since the last poll, or has left service and was the last of its kind
		history := own.history(w.view.Rules.MaxWindow, new(scratch))
		lesson := demand.Lesson{Pods: []demand.History{history}, Window: w.view.Rules.Window, IsEarly: true}
		known = known.After(lesson, earlier)
	}
	setup := demand.Setup{MaxBatch: float64(pod.MaxBatch), Engines: own.engines()}
	// With two roles, a gateway publishes the limit of whichever worker came first.
	if setup.MaxBatch == 0 && pool != nil && len(pool.Roles) == 1 {
		setup.MaxBatch, setup.IsFromGateway = pool.maxBatch, true
	}
	capacity := &Capacity{
		Capacity:         known.Capacity(earlier, setup, w.options.Options),
		Card:             like.card,
		LacksTokenSeries: !isReported(own.tokens),
		IsOneStep:        advances(own.firstTokenSeconds, demand.CostWindow) && !advances(own.tokenSeconds, demand.CostWindow),
	}
	// The pods of another workload may be far faster or slower, so this one's cost says nothing of such a pool.
	if pool != nil && len(pool.Members) == len(w.pods) {
		capacity.costInPool = known.LearnedCost(setup, demand.Options{})
	}
	return capacity
}

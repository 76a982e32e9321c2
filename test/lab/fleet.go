package lab

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// Node describes a simulated node. One with GPUs has the usual taint.
type Node struct {
	GPUs int
	// Slices partitions each GPU with MIG, and Sharers time-slices it.
	Slices, Sharers int
	Labels          map[string]string
	Exporter        Exporter
}

// Exporter is how a node's dcgm-exporter behaves. The zero value is healthy.
type Exporter struct {
	Dead, NoPodLabels, NoProfiling bool
	// Garbage reports the impossible utilization that DCGM sometimes does.
	Garbage bool
	// Frozen repeats its last page.
	Frozen bool
	// LastGasp answers one scrape and then dies.
	LastGasp bool
}

func (n Node) slots() int { return n.GPUs * max(1, n.Slices, n.Sharers) }

func (n Node) resource() corev1.ResourceName {
	if n.Slices > 0 {
		return "nvidia.com/mig-1g.10gb"
	}
	return "nvidia.com/gpu"
}

// Load is the work for the pods of one namespace, which the Ready ones share evenly.
type Load struct {
	// Busy is how many pods it would keep fully busy.
	Busy float64
	// LoadTime is how long a new pod takes to become Ready.
	LoadTime time.Duration
	// Batch makes the pods vLLM servers that run so many requests at once (llm.go). They
	// preallocate memory, and read 100% with a single request.
	Batch float64
	// Open traffic to such servers arrives at random, however long the queues are.
	// Otherwise there are Busy times Batch clients, and each waits for its answer.
	// Traffic to a Pool is always open.
	Open bool
	// Prompt, if set, is the mean length of a prompt in tokens. The requests come as often as with the usual length.
	Prompt float64
}

// Fleet is the simulated GPUs and the work on them. It is safe for concurrent use.
type Fleet struct {
	mu        sync.Mutex
	nodes     map[string]*node
	workloads map[string]*workload
	pages     map[string]func() string
}

type node struct {
	Node
	clockError time.Duration
	slots      []*worker

	// readings are what its exporter saw of each device at refreshed.
	readings  []reading
	refreshed time.Time
	lastPage  string
	// lostLast is set if the last scrape was lost.
	lostLast bool
}

type worker struct {
	pod        *corev1.Pod
	clockError time.Duration
	mishaps    chan mishap
	// server is set once it has had requests as an LLM server. A crash drops it.
	server *servermodel.Server
}

func (w *worker) app() string { return w.pod.Labels["app"] }

type workload struct {
	Load
	serving []*worker
	// hasRouter is set if a router repeats the queue.
	hasRouter bool
	// advanced is the time up to which its LLM servers have worked.
	advanced float64
	router   servermodel.Router

	// pool is nil if it has no gateway, and picker is nil while none runs.
	pool        *Pool
	picker      *picker
	hidesPicker bool
}

func newFleet() *Fleet {
	return &Fleet{nodes: map[string]*node{}, workloads: map[string]*workload{}, pages: map[string]func() string{}}
}

// SetLoad changes a namespace's work.
func (f *Fleet) SetLoad(namespace string, load Load) {
	f.changeWorkload(namespace, func(w *workload) { w.Load = load })
}

func (f *Fleet) changeWorkload(namespace string, change func(*workload)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(f.workload(namespace))
}

// SetExporter changes a node's exporter.
func (f *Fleet) SetExporter(name string, exporter Exporter) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes[name].Exporter = exporter
}

// Expose has a page of metrics scraped, with its labels as they are.
func (f *Fleet) Expose(name string, page func() string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pages[name] = page
}

// workload returns a namespace's state, brought up to now. The caller holds mu.
func (f *Fleet) workload(namespace string) *workload {
	w := f.workloads[namespace]
	if w == nil {
		w = &workload{}
		f.workloads[namespace] = w
	}
	w.serveRequests(time.Since(epoch).Seconds())
	return w
}

// busy is the part of its time that a pod's GPU works. A multi-node server's worker is as busy as its leaders.
func (w *workload) busy(pod *worker) float64 {
	if pod.app() == workerApp && len(w.serving) > 0 {
		pod = w.serving[0]
	}
	switch {
	case !slices.Contains(w.serving, pod):
		return 0
	case pod.server != nil:
		return float64(min(1, pod.server.Running()))
	default:
		return min(1, w.Busy/float64(len(w.serving)))
	}
}

func (f *Fleet) addMachine(name string, spec Node, clockError time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes[name] = &node{Node: spec, clockError: clockError, slots: make([]*worker, spec.slots())}
}

func (f *Fleet) removeMachine(name string) {
	f.mu.Lock()
	workers := slices.Clone(f.nodes[name].slots)
	delete(f.nodes, name)
	f.mu.Unlock()
	for _, w := range workers {
		if w != nil {
			f.stopWorker(w)
		}
	}
}

func (f *Fleet) nodeNames() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.nodes))
}

func (f *Fleet) startWorker(pod *corev1.Pod) *worker {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := &worker{pod: pod, mishaps: make(chan mishap, 1)}
	if w.app() == routerApp {
		f.workload(pod.Namespace).hasRouter = true
	}
	n := f.nodes[pod.Spec.NodeName]
	if n == nil {
		return w
	}
	w.clockError = n.clockError
	wanted := pod.Spec.Containers[0].Resources.Limits[n.resource()]
	for range wanted.Value() {
		if free := slices.Index(n.slots, nil); free >= 0 {
			n.slots[free] = w
		}
	}
	return w
}

func (f *Fleet) loadTime(w *worker) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if w.app() == routerApp || w.app() == workerApp || w.app() == pickerApp {
		return 0
	}
	return f.workload(w.pod.Namespace).LoadTime
}

// setServing gives a pod its share of the work, or takes it away. Only a server that holds a GPU gets any.
func (f *Fleet) setServing(w *worker, serving bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	load := f.workload(w.pod.Namespace)
	if w.app() == pickerApp {
		load.setPicker(w.pod, serving)
		return
	}
	load.serving = slices.DeleteFunc(load.serving, func(other *worker) bool { return other == w })
	n := f.nodes[w.pod.Spec.NodeName]
	holdsGPU := n != nil && slices.Contains(n.slots, w)
	if serving && holdsGPU && w.app() != workerApp {
		load.serving = append(load.serving, w)
	}
}

func (f *Fleet) dropServer(w *worker) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w.server = nil
}

func (f *Fleet) isOverloaded(w *worker) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	load := f.workload(w.pod.Namespace)
	return slices.Contains(load.serving, w) && load.Busy > float64(len(load.serving))
}

func (f *Fleet) stopWorker(w *worker) {
	f.setServing(w, false)
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := f.nodes[w.pod.Spec.NodeName]; n != nil {
		for i := range n.slots {
			if n.slots[i] == w {
				n.slots[i] = nil
			}
		}
	}
}

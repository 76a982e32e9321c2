package recorded

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// The stages expect scrapes that are seconds apart. So they run on a clock of their own, on which each step takes a tick
// and has two scrapes. Counters keep their true rates.
const (
	tick   = time.Minute
	scrape = tick / 2
)

// clockStart is any time that is far from 0, which means never.
var clockStart = gpu.At(time.Unix(1e9, 0))

// player hands a record to the adapter's stages, one step after the other. It stands in for the cluster of that time.
type player struct {
	record *record
	rules  timing.Rules
	// pods are all that ever ran, and running those of the present step.
	pods, running []*cluster.Pod
	byRef         map[gpu.Ref]*cluster.Pod
	// histories and totals have an entry for each source. The totals are those of its counters.
	histories []*samples.History
	totals    [][]float64
}

// newPlayer keeps so many steps in each view.
func newPlayer(r *record, workload Workload, keptSteps int) *player {
	p := &player{record: r, rules: timing.Default(), byRef: map[gpu.Ref]*cluster.Pod{}}
	p.rules.Window = tick
	p.rules.MaxWindow = time.Duration(keptSteps) * tick
	for ref := range r.presence {
		p.byRef[ref] = podOf(workload, ref)
	}
	p.pods = slices.SortedFunc(maps.Values(p.byRef), func(a, b *cluster.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, source := range r.sources {
		p.histories = append(p.histories, samples.New(source.Source))
		p.totals = append(p.totals, make([]float64, len(source.series)))
	}
	return p
}

// podOf makes a pod that has always served. Pods of one revision learn from each other.
func podOf(workload Workload, ref gpu.Ref) *cluster.Pod {
	revision := "only"
	if workload.Kind == cluster.Deployment {
		revision = ref.Name[:strings.LastIndex(ref.Name, "-")]
	}
	made := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace:       ref.Namespace,
		Name:            ref.Name,
		Labels:          map[string]string{appsv1.ControllerRevisionHashLabelKey: revision},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: string(cluster.StatefulSet), Name: workload.Name, Controller: new(true)}},
	}}
	if workload.Template != nil {
		made.Spec = workload.Template.Spec
	}
	pod := cluster.TrimPod(made)
	if example := workload.Example; example != nil {
		pod.MaxBatch, pod.RunsLLM = example.MaxBatch, example.RunsLLM
	}
	pod.State, pod.Past = cluster.Ready, cluster.WasServing
	pod.HoldsDevice, pod.RandomName = true, true
	return pod
}

func (p *player) Pod(ref gpu.Ref) *cluster.Pod { return p.byRef[ref] }
func (p *player) PodsOn(string) []*cluster.Pod { return nil }
func (p *player) HasNode(string) bool          { return false }

func (p *player) PodsOfTemplate(string, cluster.Owner) []*cluster.Pod { return slices.Clone(p.running) }

// play returns the view at the end of a step. Call it for each step in turn.
func (p *player) play(step int) attribution.View {
	p.running = slices.DeleteFunc(slices.Clone(p.pods), func(pod *cluster.Pod) bool {
		_, ran := p.record.presence[pod.Ref].at(step)
		return !ran
	})
	view := attribution.View{Snapshot: samples.Snapshot{}, Cluster: p, Rules: p.rules, Now: clockStart.Add(time.Duration(step+1) * tick)}
	for n, source := range p.record.sources {
		update := p.histories[n].Update(p.rules)
		for id, s := range source.series {
			if scrapes := s.scrapes(source, step, view.Now, &p.totals[n][id]); scrapes != nil {
				update.Add(uint64(id), func() gpu.Labels { return s.labels }, scrapes, view.Now)
			}
		}
		p.histories[n], _ = update.Finish(view.Now)
		view.Snapshot[source.Signal] = append(view.Snapshot[source.Signal], p.histories[n])
	}
	return view
}

// scrapes returns the samples that stand for one step, and adds to a counter's total. A series that begins gets one more, at the step's start.
func (s series) scrapes(source recordedSource, step int, end gpu.Time, total *float64) []gpu.Sample {
	value, exists := s.values.at(step)
	if !exists {
		return nil
	}
	before, goesOn := s.values.at(step - 1)
	first, middle, last := value, value, value
	switch {
	case source.Counter:
		first, middle, last = *total, *total+value*scrape.Seconds(), *total+value*tick.Seconds()
		*total = last
	case source.Signal == gpu.Waiting && goesOn:
		middle = (before + value) / 2 // so that the queue's growth shows
	}
	scrapes := []gpu.Sample{{At: end.Add(-tick), Value: first}, {At: end.Add(-scrape), Value: middle}, {At: end, Value: last}}
	if goesOn {
		return scrapes[1:]
	}
	return scrapes
}

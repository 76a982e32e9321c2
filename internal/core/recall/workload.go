package recall

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/podnames"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/past"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// workload is what is needed to read one workload's past.
type workload struct {
	offered.Name
	cluster attribution.Cluster
	rules   timing.Rules
	// pods are those in service now, oldest first.
	pods []*cluster.Pod
	// sources are those in which the pod that was first asked about has series.
	sources []*dialect.Source
	// families are the labels that name the pods in those sources now.
	families []dialect.Family
}

// newWorkload returns nil unless the pod counts its running requests.
func newWorkload(name offered.Name, view *attribution.View, pod *cluster.Pod) *workload {
	if historiesOf(view, pod, gpu.Running) == nil {
		return nil
	}
	w := &workload{Name: name, cluster: view.Cluster, rules: view.Rules, pods: view.Siblings(pod)}
	slices.SortFunc(w.pods, func(a, b *cluster.Pod) int { return cmp.Compare(a.Started, b.Started) })
	metric, _ := gpu.LookupMetric(gpu.DemandMetric)
	for _, signal := range metric.Signals {
		for _, h := range historiesOf(view, pod, signal) {
			w.addSource(h)
		}
	}
	return w
}

func (w *workload) addSource(h *samples.History) {
	w.sources = append(w.sources, h.Source())
	for _, family := range samples.PodFamilies(h) {
		if !slices.Contains(w.families, family) {
			w.families = append(w.families, family)
		}
	}
}

// historiesOf returns those in which the pod has series.
func historiesOf(view *attribution.View, pod *cluster.Pod, signal gpu.Signal) (histories []*samples.History) {
	for _, h := range view.Snapshot[signal] {
		for range samples.ByOwner(h, pod.Ref) {
			histories = append(histories, h)
			break
		}
	}
	return histories
}

// split returns the sources of one signal, and the others.
func (w *workload) split(signal gpu.Signal) (of, others []*dialect.Source) {
	for _, source := range w.sources {
		if source.Signal == signal {
			of = append(of, source)
		} else {
			others = append(others, source)
		}
	}
	return of, others
}

// everyPod matches all the pods that the workload has had.
func (w *workload) everyPod() past.Pods {
	pods := past.Pods{Namespace: w.Namespace}
	switch w.Kind {
	case cluster.Deployment, cluster.StatefulSet:
		pods.Pattern = podnames.Pattern(w.Ref.Name, w.Kind == cluster.StatefulSet)
	case cluster.PodKind:
		pods.Pattern = regexp.QuoteMeta(w.Ref.Name)
	default:
		pods.Pattern = regexp.QuoteMeta(w.Ref.Name) + "-[a-z0-9]+"
	}
	return pods
}

// recall finds the few times in the last week that have the most to teach, and learns from their raw samples as from the present.
func (w *workload) recall(ctx context.Context, backend past.Backend, memory *offered.Memory) error {
	reader := &past.Reader{Backend: backend, Families: w.families}
	ends, err := w.findStretches(ctx, reader)
	if err != nil {
		return err
	}
	for _, end := range ends {
		view, pods, err := w.readStretch(ctx, reader, end)
		if err != nil {
			return err
		}
		memory.Recall(w.Name, view, pods, gpu.At(time.Now()))
	}
	return nil
}

// readStretch reads the longest-lived pods of one stretch, and returns them as they were then.
func (w *workload) readStretch(ctx context.Context, reader *past.Reader, end gpu.Time) (*attribution.View, []*cluster.Pod, error) {
	view := &attribution.View{Snapshot: samples.Snapshot{}, Cluster: w.cluster, Rules: w.rules, Now: end}
	view.Rules.MaxWindow = stretch + demand.SlowStart // so that a queue at its start is seen whole
	running, others := w.split(gpu.Running)
	if err := reader.Read(ctx, view, w.everyPod(), running); err != nil {
		return nil, nil, err
	}

	lives := past.Lives(view, gpu.Running)
	minutesOf := func(pod gpu.Ref) time.Duration { return lives[pod].Last.Sub(lives[pod].First).Round(time.Minute) }
	refs := slices.SortedFunc(maps.Keys(lives), func(a, b gpu.Ref) int {
		return cmp.Or(cmp.Compare(minutesOf(b), minutesOf(a)), cmp.Compare(a.Name, b.Name))
	})
	refs = refs[:min(len(refs), demand.EnoughPods)]
	if len(refs) == 0 {
		return view, nil, nil
	}
	pods := make([]*cluster.Pod, len(refs))
	lastSeen := gpu.Time(0)
	for i, ref := range refs {
		pods[i] = w.podAt(ref, lives[ref], view)
		lastSeen = max(lastSeen, lives[ref].Last)
	}
	err := reader.Read(ctx, view, w.everyPod().Named(refs), others)
	view.Now = lastSeen // the workload may have gone to zero before the stretch ended
	return view, pods, err
}

// podAt returns a pod as it was in a view. One that is gone is of the same template as a
// present one only if its name says so. Otherwise it counts as of an earlier template.
func (w *workload) podAt(ref gpu.Ref, life samples.Span, view *attribution.View) *cluster.Pod {
	pod := cluster.Pod{Ref: ref, State: cluster.Ready, Past: cluster.WasServing, HoldsDevice: true}
	pod.GPUContainer = w.pods[0].GPUContainer
	pod.RandomName = w.pods[0].RandomName
	stretchStart := view.Now.Add(-view.Rules.MaxWindow)
	beganInStretch := life.First.Sub(stretchStart) > view.Rules.MaxSampleAge
	if beganInStretch {
		pod.ServingSince = life.First
	}
	for _, live := range w.pods {
		isSame := live.Ref == ref && live.Started <= life.First
		isOfSameReplicaSet := w.Kind == cluster.Deployment && strings.HasPrefix(ref.Name, live.Owner.Reference().Name+"-")
		if isSame || isOfSameReplicaSet {
			pod.Owner, pod.Labels, pod.MaxBatch = live.Owner, live.Labels, live.MaxBatch
		}
		if isSame {
			pod.UID, pod.Node = live.UID, live.Node
			pod.ServingSince = min(pod.ServingSince, attribution.ServingSince(live))
			break
		}
	}
	return &pod
}

package offered

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Workload is a group of pods that an HPA may put to sleep.
type Workload struct {
	Name
	Pods []*cluster.Pod
	// Blueprint is nil if it has a pod in service, or cannot be read.
	Blueprint *lookup.Blueprint
}

// poolOfWorkload returns nil for a workload with no gateway.
func (r *Reader) poolOfWorkload(w Workload, q Options) *Pool {
	if i := slices.IndexFunc(w.Pods, (*cluster.Pod).InService); i >= 0 {
		return r.poolOf(w.Pods[i], NameOf(w.Pods[i]), q)
	}
	if w.Blueprint == nil {
		return nil
	}
	return r.poolOf(w.Blueprint.Pod, w.Name, q)
}

// Total completes the sum of a workload's demand with what only its gateway knows. It is 0 only
// if that is proven, because nothing could wake the workload otherwise. The pool is nil if there is no gateway.
func (r *Reader) Total(view *attribution.View, w Workload, sum measure.Reading, q Options) (measure.Reading, *Pool) {
	r.view = view
	p := r.poolOfWorkload(w, q)
	switch {
	case p == nil:
		return sum, nil
	case w.Blueprint != nil:
		return r.totalWithNoPods(w, p, sum, q), p
	case sum.Omitted == "" && sum.Value < demand.Awake:
		r.noteRequests(p)
		if !p.maySleep() {
			sum.Value = demand.Awake
		}
	}
	return sum, p
}

// awakeFor is how long one request keeps a workload awake. It must outlast a request that gives up before its pod is made.
// It is 5 minutes by default, and no longer than samples are kept.
func awakeFor(rules timing.Rules) time.Duration { return min(5*rules.Window, rules.MaxWindow) }

// noteRequests widens the pool's WasAsked and WasAskedForOthers from the query's window to awakeFor.
func (r *Reader) noteRequests(p *Pool) {
	lately := p.Read(r.view, awakeFor(r.view.Rules), 0)
	p.WasAsked = lately.WasAsked
	p.WasAskedForOthers = lately.WasAskedForOthers
}

// maySleep reports whether nothing has been asked for, and the next request would be seen.
func (p *Pool) maySleep() bool { return !p.WasAsked && p.IsWhole(p.Traffic) && !p.Kind.CannotWake }

// totalWithNoPods returns sum, which says why the pods have no value, if the gateway knows no better.
func (r *Reader) totalWithNoPods(w Workload, p *Pool, sum measure.Reading, q Options) measure.Reading {
	r.noteRequests(p)
	total := measure.Reading{At: cmp.Or(p.At, r.view.Now)}
	starting := countStarting(w.Pods)
	othersServe := p.ownRole().Pods > 0
	switch {
	case p.WasAsked && !othersServe:
		total.Value = demand.WithNoPods(p.Arrived(), r.learnedCost(w, q))
	case starting > 0:
		total.Value = demand.Awake // the request that woke it may have given up long ago
	case othersServe && p.LeastHeld > 0:
		total.Value = demand.Awake // the pool's other workloads do not keep up
	case !p.IsWhole(p.Traffic):
		return measure.Omitted(gpu.GatewayNotScraped)
	case !p.maySleep() && !othersServe:
		return sum
	}
	// Several pods that all restart are not asleep. The requests that find none say too little to shrink them.
	// The blueprint is cached, so just after a wake there may be more pods than it says.
	if !demand.CanOnlyGrow(total.Value, max(w.Blueprint.Replicas, starting)) {
		return sum
	}
	return total
}

func countStarting(pods []*cluster.Pod) int {
	count := 0
	for _, pod := range pods {
		if pod.State == cluster.Stopped || pod.State == cluster.Loading {
			count++
		}
	}
	return count
}

// learnedCost is what a request has cost the workload, on all its templates and kinds of GPU together. It is 0 if unknown.
func (r *Reader) learnedCost(w Workload, q Options) float64 {
	known := r.memory().knownOf(memoryKey{w.Name, q.Container}, r.view.Now)
	nextPod := likeness{maxBatch: w.Blueprint.Pod.MaxBatch}
	return known.earlierThan(nextPod).LearnedCost(demand.Setup{MaxBatch: float64(nextPod.maxBatch)}, q.Options)
}

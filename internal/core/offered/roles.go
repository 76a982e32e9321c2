package offered

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// RoleLoad is what the pods of one role hold together.
type RoleLoad struct {
	Role             gateway.Role
	Pods             int
	Running, Waiting float64
	// growth is that of their queues, and finished the requests that they end. Both are per second.
	growth, finished float64
	// queued counts the pods on which a long queue stands.
	queued int
	// joined is by what part they outnumber the pods that served while the gateway's rates were measured.
	joined float64
}

// hasQueues reports whether a request waits for each pod. A single one may only wait for the next step.
func (l RoleLoad) hasQueues() bool { return l.Waiting >= max(1, float64(l.Pods)) }

// maxIntake is how many requests a second the pods can take in, to finish them or to queue them. It is 0 if that is unknown.
// The pods may be faster than the one that gives the cost, so it is at least what they finish now.
func (l RoleLoad) maxIntake(requestCost float64) float64 {
	if requestCost == 0 {
		return 0
	}
	canFinish := float64(l.Pods) * demand.WholePod / requestCost
	return max(canFinish, l.finished) + max(0, l.growth)
}

func rolesOf(view *attribution.View, pods []*cluster.Pod, q Options) []RoleLoad {
	recent := demand.RecentWindow(q.Window)
	loads := []RoleLoad{{Role: gateway.Prefill}, {Role: gateway.Decode}}
	for _, pod := range pods {
		role := gateway.RoleOf(pod)
		load := &loads[slices.IndexFunc(loads, func(l RoleLoad) bool { return l.Role == role })]
		s := findQueue(finderOf(view, pod, Options{Until: q.Until}))
		load.Pods++
		running := latest(s.running)
		load.Running += running
		load.Waiting += latest(s.waiting)
		load.growth += s.queueGrowth(recent)
		load.finished += measure.Read(s.finished, recent, window.Mean, gpu.Sum).Value
		leastWaiting := measure.Read(s.waiting, recent, window.Min, gpu.Sum).Value
		if demand.IsLongQueue(leastWaiting, running) {
			load.queued++
		}
	}
	return slices.DeleteFunc(loads, func(l RoleLoad) bool { return l.Pods == 0 })
}

// joinedLately compares a role's pods at a time with their mean number in the time of the Traffic.
func (p *Pool) joinedLately(role gateway.Role, now gpu.Time) float64 {
	var pods, meanPods float64
	for _, pod := range p.Members {
		if since := attribution.ServingSince(pod); gateway.RoleOf(pod) == role && since < now {
			pods++
			meanPods += max(0, min(1, p.At.Sub(since).Seconds()/p.Width.Seconds()))
		}
	}
	if meanPods == 0 {
		return 0
	}
	return pods/meanPods - 1
}

// ownRole is the load of the workload's role, in all workloads of the pool.
func (p *Pool) ownRole() RoleLoad {
	return p.firstRole(func(load RoleLoad) bool { return load.Role == p.Role })
}

// otherRole has no pods unless the pool splits prefill from decode.
func (p *Pool) otherRole() RoleLoad {
	return p.firstRole(func(load RoleLoad) bool { return load.Role != p.Role })
}

func (p *Pool) firstRole(matches func(RoleLoad) bool) RoleLoad {
	if i := slices.IndexFunc(p.Roles, matches); i >= 0 {
		return p.Roles[i]
	}
	return RoleLoad{}
}

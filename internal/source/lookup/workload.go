package lookup

import (
	"context"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Shape tells how the pods of a workload make up its replicas. With the zero value, each pod is a replica.
type Shape struct {
	// LeaderOf names the pod that a worker belongs to, as in a LeaderWorkerSet. It gives "" for
	// any other pod. It is nil if there are no workers.
	LeaderOf func(*cluster.Pod) string
	// Replicas is what the scale subresource counts. It is 0 if each pod is known to be a replica.
	Replicas int
	// MayHidePods is set if the adapter cannot read enough to know all the pods and their replicas.
	MayHidePods bool
}

// scale is what an object's scale subresource says.
type scale struct {
	// replicas is the higher of the wanted and the present number, since pods come before the status shows them.
	replicas int
	// selector is nil if it gives none.
	selector labels.Selector
}

// scaleLife is short, because the number of replicas is compared with the pods of the moment.
const scaleLife = time.Second

// workload is one object of a kind that the mirror does not hold.
type workload struct {
	gpu.Ref
	resource Resource
	owners   *ownerChains
	scale
	isScaleUnread bool
}

func (f *Finder) describe(ctx context.Context, resource Resource, ref gpu.Ref, owners *ownerChains) (workload, error) {
	w := workload{Ref: ref, resource: resource, owners: owners}
	ownersTellAll := len(owners.strays) == 0 && (w.isLikeDeployment() || w.hasWorkers())
	if !resource.Scalable || ownersTellAll {
		return w, nil
	}
	var err error
	w.scale, err = f.readScale(ctx, resource, ref)
	if err != nil && len(w.owned()) == 0 {
		return w, err
	}
	w.isScaleUnread = err != nil
	return w, nil
}

func (f *Finder) readScale(ctx context.Context, resource Resource, ref gpu.Ref) (scale, error) {
	if err := ctx.Err(); err != nil {
		return scale{}, err // a long list must not leave requests behind
	}
	return f.scales.Get(ctx, objectKey{resource, ref}, func(ctx context.Context) (scale, error) {
		reply, err := f.api.Scale(ctx, resource, ref)
		if err != nil {
			return scale{}, err
		}
		read := scale{replicas: int(max(reply.Spec.Replicas, reply.Status.Replicas))}
		if reply.Status.Selector != "" {
			read.selector, err = labels.Parse(reply.Status.Selector)
		}
		return read, err
	})
}

func (w workload) owned() []*cluster.Pod { return w.owners.owned[w.Name] }

// has goes by a pod's owners. The selector decides where those are cut, and for a workload that owns no pod.
func (w workload) has(pod *cluster.Pod) bool {
	line := w.owners.lineageOf(pod.Owner)
	if line.workload == w.Name {
		return true
	}
	selectorDecides := w.selector != nil && (line.isCut || len(w.owned()) == 0)
	return selectorDecides && w.selector.Matches(pod.Labels)
}

func (w workload) hasPods() bool { return w.selector != nil || len(w.owned()) > 0 }

func (w workload) whyNoPods() error {
	const text = "no pod belongs to %s %.253q: check its name and namespace"
	if err := w.owners.whyUnreadable(func(*cluster.Pod) bool { return true }); err != nil {
		return wire.Error(http.StatusNotFound, text+"; if it owns its pods through another kind, note that %v", w.resource.Singular, w.Name, err)
	}
	return wire.Error(http.StatusNotFound, text, w.resource.Singular, w.Name)
}

func (w workload) shape() Shape {
	shape := Shape{MayHidePods: w.mayHidePods()}
	switch {
	case w.hasWorkers():
		shape.LeaderOf = w.leaderOf
	case !w.isLikeDeployment():
		shape.Replicas = w.replicas
	}
	return shape
}

func (w workload) leaderOf(pod *cluster.Pod) string { return w.owners.lineageOf(pod.Owner).leader }

func (w workload) hasWorkers() bool {
	return slices.ContainsFunc(w.owned(), func(pod *cluster.Pod) bool { return w.leaderOf(pod) != "" })
}

// isLikeDeployment reports whether all its pods come from the ReplicaSets of one template, as an Argo Rollout's do.
// Each is then a replica, also while a rollout has more of them than the scale counts.
func (w workload) isLikeDeployment() bool {
	pods := w.owned()
	differs := func(pod *cluster.Pod) bool {
		return pod.Owner.Reference().Kind != string(cluster.ReplicaSet) || pod.Template != pods[0].Template
	}
	return len(pods) > 0 && !slices.ContainsFunc(pods, differs)
}

// mayHidePods is true only if nothing rules it out, since a pod whose owner cannot be read is most likely another workload's.
func (w workload) mayHidePods() bool {
	ownsPodsDirectly := w.resource.GroupVersionResource == kinds.DaemonSet.Resource
	hasEveryReplica := w.resource.Scalable && len(w.owned()) >= w.replicas
	switch {
	case w.isScaleUnread:
		return true
	case w.selector != nil, ownsPodsDirectly, hasEveryReplica:
		return false
	default:
		return w.owners.whyUnreadable(func(pod *cluster.Pod) bool { return pod.HoldsDevice }) != nil
	}
}

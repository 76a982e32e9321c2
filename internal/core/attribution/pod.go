package attribution

import (
	"cmp"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// PodScope says which of a pod's series and samples to read.
type PodScope struct {
	Pod *cluster.Pod
	// Container is empty for all.
	Container string
	Period    Period
}

// Pod finds a pod's devices or engines for one signal.
func (v *View) Pod(scope PodScope, signal gpu.Signal) Found {
	var chosen, corrections []Track
	var refusal gpu.Reason
	for _, h := range v.Snapshot[signal] {
		if samples.IsFlooding(h, scope.Pod.Ref) {
			return absent(gpu.TooManySeries)
		}
		if h.Len() == 0 {
			continue
		}
		tracks, reason := v.gatherPod(h, scope)
		refusal = cmp.Or(refusal, reason)
		if v.mixesClusters(tracks, int(scope.Pod.Devices)) {
			return absent(gpu.MixedClusters)
		}
		v.mergeSamples(tracks, scope.Period)
		if h.Source().Scope.Hardware() {
			decidePodDevicePresence(tracks, int(scope.Pod.Devices))
			v.decideSharing(tracks, scope.Pod)
		} else {
			decideEnginePresence(tracks, scope.Period)
			tracks = dropDuplicateScrapes(dropSidecarCopies(tracks, scope.Pod))
		}
		if h.Source().Role == dialect.Standalone {
			chosen = FillFromLowerRank(chosen, tracks)
		} else {
			corrections = append(corrections, tracks...)
		}
	}
	if len(chosen) == 0 {
		return absent(cmp.Or(refusal, gpu.NoSeries))
	}
	if reason := silentServer(chosen); reason != "" {
		return absent(reason)
	}
	return correctQueues(sorted(keepCardOrSlices(chosen)), corrections)
}

// gatherPod files a pod's series of one source under their devices. If it refuses one, it says why.
func (v *View) gatherPod(h *samples.History, scope PodScope) (tracks []Track, refusal gpu.Reason) {
	filed := filing{history: h}
	consider := func(s *samples.Series, origin *gpu.Origin, container string) {
		if !scope.Period.covers(s.Span()) {
			return // such as the series of an earlier pod with the same name
		}
		if reason := v.mismatch(h, origin, scope.Pod); reason != "" {
			refusal = cmp.Or(refusal, reason)
			return
		}
		if scope.Container != "" && container != scope.Container {
			refusal = cmp.Or(refusal, gpu.NoContainer)
			return
		}
		if filed.tracks == nil && h.Source().Scope.Hardware() {
			filed.tracks = make([]Track, 0, min(scope.Pod.Devices, 8))
		}
		filed.add(origin, strand{Series: s, share: origin.Share})
	}
	for s := range samples.ByOwner(h, scope.Pod.Ref) {
		origin := s.Origin()
		consider(s, &origin, origin.Owner.Container)
	}
	for s := range samples.ByTarget(h, scope.Pod.Ref) {
		origin := s.Origin()
		holder := v.holder(&origin)
		if holder != nil && holder.Ref == origin.Target.Ref {
			consider(s, &origin, origin.Target.Container)
		}
	}
	return filed.tracks, refusal
}

// holder returns the pod that a device's series is credited to, or nil if the device is free.
func (v *View) holder(origin *gpu.Origin) *cluster.Pod {
	if pod := v.Cluster.Pod(origin.Owner.Ref); pod != nil && pod.HoldsDevice {
		return pod
	}
	if !origin.Tentative {
		return nil
	}
	if pod := v.Cluster.Pod(origin.Target.Ref); pod != nil && pod.HoldsDevice {
		return pod
	}
	return nil
}

// isCardsOwn reports whether a series speaks for the card and not for a pod on it.
func (v *View) isCardsOwn(origin *gpu.Origin) bool {
	return !origin.Assigned && v.holder(origin) == nil
}

// mismatch says why a series that has the pod's name is not the pod's. It is empty if the series is.
func (v *View) mismatch(h *samples.History, origin *gpu.Origin, pod *cluster.Pod) gpu.Reason {
	if origin.PodUID != "" && origin.PodUID != pod.UID {
		return gpu.OtherNode
	}
	if pod.Node != "" && origin.Host == pod.Node {
		return ""
	}
	node := v.namedNode(origin)
	if node != "" && node != pod.Node {
		return gpu.OtherNode
	}
	unmistakable := node != "" || origin.PodUID != "" || pod.RandomName
	if !unmistakable && v.mayBeOtherCluster(h.Source().Signal, origin, pod.Node) {
		return gpu.MixedClusters
	}
	return ""
}

// IsOfPod reports whether a series that has a pod's name is that pod's.
func (v *View) IsOfPod(h *samples.History, s *samples.Series, pod *cluster.Pod) bool {
	return v.mismatch(h, new(s.Origin()), pod) == ""
}

// namedNode returns the known node that a series names, or "".
func (v *View) namedNode(origin *gpu.Origin) string {
	for _, name := range []string{origin.Host, origin.Node} {
		if name != "" && v.Cluster.HasNode(name) {
			return name
		}
	}
	return ""
}

// RefusedFor reports whether the backend refuses the name that a signal has in the dialect of any of the tracks.
func (v *View) RefusedFor(signal gpu.Signal, tracks []Track) bool {
	for _, h := range v.Snapshot[signal] {
		sameDialect := func(t *Track) bool { return t.Source.Dialect == h.Source().Dialect }
		if samples.ReadError(h) != nil && anyTrack(tracks, sameDialect) {
			return true
		}
	}
	return false
}

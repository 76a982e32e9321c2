package aggregator

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// holder returns the pod that a device series is credited to, or nil if the device is free.
func (v *View) holder(origin *gpu.Origin) (*cluster.Pod, gpu.Owner) {
	if pod := v.Cluster.Pod(origin.Owner.Ref); pod != nil && pod.HoldsDevice {
		return pod, origin.Owner
	}
	if pod := v.Cluster.Pod(origin.Target.Ref); origin.Tentative && pod != nil && pod.HoldsDevice {
		return pod, origin.Target
	}
	return nil, gpu.Owner{}
}

// isCardsOwn reports whether a series speaks for the card and not for a pod on it.
func (v *View) isCardsOwn(origin *gpu.Origin) bool {
	if origin.Assigned {
		return false
	}
	pod, _ := v.holder(origin)
	return pod == nil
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

// objection says why a series that names the pod is not the pod's, if it is not.
func (v *View) objection(origin *gpu.Origin, pod *cluster.Pod) gpu.Reason {
	if origin.PodUID != "" && origin.PodUID != pod.UID {
		return gpu.OtherNode
	}
	if pod.Node != "" && origin.Host == pod.Node {
		return ""
	}
	switch node := v.namedNode(origin); {
	case node != "" && node != pod.Node:
		return gpu.OtherNode
	case node == "" && origin.PodUID == "" && origin.Cluster != "" && !pod.RandomName && v.knowsOtherCluster(origin.Cluster):
		return gpu.MixedClusters
	}
	return ""
}

// knowsOtherCluster looks at every source, since each cluster may have a producer that the others lack.
func (v *View) knowsOtherCluster(name string) bool {
	for _, histories := range v.Snapshot {
		for _, h := range histories {
			if !h.source.Scope.Outside() && (h.severalClusters || h.cluster != "" && h.cluster != name) {
				return true
			}
		}
	}
	return false
}

// podScope says which of a pod's series to read.
type podScope struct {
	pod       *cluster.Pod
	container string
	from      gpu.Time
}

// podTracks returns a pod's devices, or why it has none.
func (v *View) podTracks(scope podScope, signal gpu.Signal) ([]track, gpu.Reason) {
	var chosen []track
	var objection gpu.Reason
	for _, h := range v.Snapshot[signal] {
		if h.Len() == 0 {
			continue
		}
		tracks, reason := v.podTracksIn(h, scope)
		if v.mixed(tracks, int(scope.pod.Devices)) {
			return nil, gpu.MixedClusters
		}
		chosen, objection = prefer(chosen, liveEngines(v.resolve(tracks, scope.from))), cmp.Or(objection, reason)
	}
	if len(chosen) == 0 {
		return nil, cmp.Or(objection, gpu.NoSeries)
	}
	return onceEach(chosen), ""
}

func (v *View) podTracksIn(h *History, scope podScope) (tracks []track, objection gpu.Reason) {
	consider := func(s *series, origin *gpu.Origin, container string) {
		reason := v.objection(origin, scope.pod)
		if reason == "" && scope.container != "" && container != scope.container {
			reason = gpu.NoContainer
		}
		switch {
		case s.seen < scope.from: // its predecessor's, or from before it was Ready
		case reason != "":
			objection = cmp.Or(objection, reason)
		default:
			if tracks == nil {
				tracks = make([]track, 0, min(8, max(1, scope.pod.Devices)))
			}
			tracks = addStrand(tracks, h, origin, strand{series: s, share: origin.Share})
		}
	}
	for s := range h.byOwner.find(h.series, scope.pod.Ref) {
		origin := s.origin.Value()
		consider(s, &origin, origin.Owner.Container)
	}
	for s := range h.byTarget.find(h.series, scope.pod.Ref) {
		origin := s.origin.Value()
		if pod, owner := v.holder(&origin); pod != nil && owner == origin.Target {
			consider(s, &origin, owner.Container)
		}
	}
	return tracks, objection
}

// mixed reports whether one object's live series come from two clusters: by their
// labels, or because two hosts report more devices than it asked for.
func (v *View) mixed(tracks []track, devices int) bool {
	var cluster, host string
	live, severalHosts := 0, false
	for i := range tracks {
		isLive := false
		for _, s := range tracks[i].strands {
			if !v.fresh(s.seen) {
				continue
			}
			origin := s.origin.Value()
			cluster, host, isLive = cmp.Or(cluster, origin.Cluster), cmp.Or(host, origin.Host), true
			if origin.Cluster != "" && origin.Cluster != cluster {
				return true
			}
			severalHosts = severalHosts || origin.Host != "" && origin.Host != host
		}
		if isLive {
			live++
		}
	}
	return severalHosts && devices > 0 && live > devices && tracks[0].history.source.Scope.Hardware()
}

// placeOf returns the node of a series by its own labels: the one it names, else its pod's.
func (v *View) placeOf(s *series) string {
	origin := s.origin.Value()
	if node := v.namedNode(&origin); node != "" {
		return node
	}
	for _, ref := range []gpu.Ref{origin.Owner.Ref, origin.Target.Ref} {
		// A series that ended before the pod started may be a namesake's, from another node.
		if pod := v.Cluster.Pod(ref); pod != nil && v.objection(&origin, pod) == "" && (v.fresh(s.seen) || s.seen >= pod.Started) {
			return pod.Node
		}
	}
	return ""
}

// seriesOn finds a node's series, each once.
func (v *View) seriesOn(h *History, node string, pods []*cluster.Pod) []*series {
	var found []*series
	// Without NODE_NAME the exporter reports some other name as its host, such as its own pod's.
	hosts := []string{node}
	for _, pod := range pods {
		if h.byHost.last[pod.Name] != 0 {
			hosts = append(hosts, pod.Name)
		}
		for _, x := range []*index[gpu.Ref]{&h.byOwner, &h.byTarget} {
			for s := range x.find(h.series, pod.Ref) {
				if v.placeOf(s) == node {
					found, hosts = append(found, s), append(hosts, s.origin.Value().Host)
				}
			}
		}
	}
	for s := range h.byNode.find(h.series, node) {
		if v.placeOf(s) == node {
			found = append(found, s)
		}
	}
	slices.SortFunc(hosts, strings.Compare)
	for _, host := range slices.Compact(hosts) {
		found = append(found, v.hostOn(h, host, node)...)
	}
	slices.SortFunc(found, func(a, b *series) int { return cmp.Compare(a.id, b.id) })
	return slices.Compact(found)
}

// hostOn returns all series of a host name, unless one of them shows that it is not just that node's.
func (v *View) hostOn(h *History, host, node string) []*series {
	var found []*series
	for s := range h.byHost.find(h.series, host) {
		if place := v.placeOf(s); place != "" && place != node {
			return nil
		}
		found = append(found, s)
	}
	return found
}

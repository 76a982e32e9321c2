package attribution

import (
	"cmp"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Node finds a node's devices for one signal, free ones included.
func (v *View) Node(node string, signal gpu.Signal) Found {
	pods := v.Cluster.PodsOn(node)
	var chosen []Track
	for _, h := range rankForNode(v.Snapshot[signal]) {
		tracks := v.gatherNode(h, node, pods)
		if v.mixesClusters(tracks, 0) {
			return absent(gpu.MixedClusters)
		}
		for i := range tracks {
			v.joinSharers(&tracks[i])
		}
		v.mergeSamples(tracks, Period{})
		chosen = FillFromLowerRank(chosen, tracks)
	}
	if len(chosen) == 0 {
		return absent(gpu.NoSeries)
	}
	decideNodeDevicePresence(chosen)
	return Found{Tracks: sorted(keepCardOrSlices(chosen))}
}

// rankForNode puts a card's own value before the sum of its shares. It leaves out
// containers' limits, and percentages of them, which say nothing about the card.
func rankForNode(histories []*samples.History) []*samples.History {
	var cards, shares []*samples.History
	for _, h := range histories {
		source := h.Source()
		switch {
		case h.Len() == 0:
		case source.Sharing != dialect.Shares:
			cards = append(cards, h)
		case source.Signal != gpu.MemoryTotal && source.Signal != gpu.MemoryFill:
			shares = append(shares, h)
		}
	}
	return append(cards, shares...)
}

// gatherNode files a node's series of one source under their devices.
func (v *View) gatherNode(h *samples.History, node string, pods []*cluster.Pod) []Track {
	filed := filing{history: h}
	for _, s := range v.seriesOn(h, node, pods) {
		origin := s.Origin()
		if origin.Device.Card() == "" {
			continue // it cannot be told from the node's other devices
		}
		filed.add(&origin, strand{Series: s, share: origin.Share, cardsOwn: v.isCardsOwn(&origin)})
	}
	return filed.tracks
}

// seriesOn finds a node's series, each once. A free GPU names no pod, so it is
// found by the host name that it shares with the node or with a GPU in use.
func (v *View) seriesOn(h *samples.History, node string, pods []*cluster.Pod) []*samples.Series {
	var found []*samples.Series
	hosts := []string{node}
	for _, pod := range pods {
		// Without NODE_NAME the exporter gives some other name as its host, such as its own pod's.
		hosts = append(hosts, pod.Name)
		for _, s := range seriesNaming(h, pod.Ref) {
			if v.placeOf(h, s) == node {
				found = append(found, s)
				hosts = append(hosts, s.Origin().Host)
			}
		}
	}
	for s := range samples.ByNode(h, node) {
		if v.placeOf(h, s) == node {
			found = append(found, s)
		}
	}
	slices.Sort(hosts)
	for _, host := range slices.Compact(hosts) {
		found = append(found, v.seriesOfHost(h, host, node)...)
	}
	slices.SortFunc(found, func(a, b *samples.Series) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(found)
}

func seriesNaming(h *samples.History, pod gpu.Ref) []*samples.Series {
	owned := slices.Collect(samples.ByOwner(h, pod))
	return slices.AppendSeq(owned, samples.ByTarget(h, pod))
}

// seriesOfHost returns all series of a host name, unless one of them shows that the name is not just that node's.
func (v *View) seriesOfHost(h *samples.History, host, node string) []*samples.Series {
	var found []*samples.Series
	for s := range samples.ByHost(h, host) {
		place := v.placeOf(h, s)
		if place != "" && place != node {
			return nil
		}
		found = append(found, s)
	}
	return found
}

// placeOf returns the node that a series names, else that of its pod, else "".
func (v *View) placeOf(h *samples.History, s *samples.Series) string {
	origin := s.Origin()
	if node := v.namedNode(&origin); node != "" {
		return node
	}
	for _, ref := range []gpu.Ref{origin.Owner.Ref, origin.Target.Ref} {
		pod := v.Cluster.Pod(ref)
		if pod == nil || v.isOfNamesake(s, pod) {
			continue
		}
		if v.mismatch(h, &origin, pod) == "" {
			return pod.Node
		}
	}
	return ""
}

// isOfNamesake reports whether a series may be of an earlier pod of the same name,
// as when a StatefulSet's pod moves. Its old exporter names it for up to the warm-up.
func (v *View) isOfNamesake(s *samples.Series, pod *cluster.Pod) bool {
	arrived := cmp.Or(pod.Arrived, pod.Started)
	if arrived == 0 {
		return false
	}
	span := s.Span()
	return span.First < arrived && span.Last < arrived.Add(v.Rules.Warmup)
}

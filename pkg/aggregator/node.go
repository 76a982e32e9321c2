package aggregator

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Node reads a node. A metric about hardware counts every device once, free ones
// included; any other is that of the node's pods as a group.
func (v *View) Node(node string, q Query) Reading {
	pods := v.Cluster.PodsOn(node)
	if !q.Metric.Scope.Hardware() || q.Metric.Kind == gpu.Demand {
		return v.Group(pods, q)
	}
	if q.Container != "" {
		return Reading{Omitted: gpu.NoContainer}
	}
	if q.GPUs == q.Metric.Combine {
		q.GPUs = q.Pods // its devices stand where a group's pods do, so either option combines them
	}
	reading := v.read(q, func(signal gpu.Signal) ([]track, gpu.Reason) { return v.nodeTracks(node, pods, signal) })
	switch {
	case reading.Omitted != "":
	case q.Metric.Kind == gpu.AllocatedCount:
		return v.allocated(node, pods, q, reading)
	case q.Metric.Name == gpu.UtilizationMetric && hidesSlices(reading.Devices, pods):
		return Reading{Omitted: gpu.NoProfiling}
	}
	return reading
}

// hidesSlices is true if slices are in use, none reports, and a card reads the
// 0 that a partitioned one does however busy they are.
func hidesSlices(devices []DeviceReading, pods []*cluster.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return pod.WantsSlice && pod.State != cluster.Finished }) &&
		!slices.ContainsFunc(devices, func(d DeviceReading) bool { return d.Device.Slice != "" }) &&
		slices.ContainsFunc(devices, func(d DeviceReading) bool { return d.Omitted == "" && d.Value == 0 })
}

func (v *View) nodeTracks(node string, pods []*cluster.Pod, signal gpu.Signal) ([]track, gpu.Reason) {
	var chosen []track
	// A card's own value beats the sum of its shares.
	for _, shares := range []bool{false, true} {
		for _, h := range v.Snapshot[signal] {
			// Containers' limits, or percentages of them, say nothing about the card.
			relative := shares && (signal == gpu.MemoryTotal || signal == gpu.MemoryFill)
			if h.Len() == 0 || shares != (h.source.Sharing == dialect.Shares) || relative {
				continue
			}
			tracks := v.nodeTracksIn(h, node, pods)
			if v.mixed(tracks, 0) {
				return nil, gpu.MixedClusters
			}
			chosen = prefer(chosen, withoutReplaced(v.resolve(tracks, 0)))
		}
	}
	if len(chosen) == 0 {
		return nil, gpu.NoSeries
	}
	chosen = onceEach(chosen)
	// A silent slice of a card that still reports has been repartitioned away.
	return dropEnded(chosen, func(t *track) bool {
		return slices.ContainsFunc(chosen, func(other track) bool { return other.usable() && other.sameCard(t) })
	}), ""
}

// withoutReplaced removes a card whose index another has since taken, as when a node is recreated under its name.
func withoutReplaced(tracks []track) []track {
	return slices.DeleteFunc(slices.Clone(tracks), func(t track) bool {
		return t.device.Index != "" && slices.ContainsFunc(tracks, func(next track) bool {
			return next.usable() && next.device.Index == t.device.Index && !next.sameCard(&t) && next.samples[0].At > t.seen()
		})
	})
}

func (v *View) nodeTracksIn(h *History, node string, pods []*cluster.Pod) []track {
	var tracks []track
	for _, s := range v.seriesOn(h, node, pods) {
		origin := s.origin.Value()
		if origin.Device.Card() == "" {
			continue // it cannot be told from the node's other devices
		}
		share := origin.Share
		if h.source.Sharing == dialect.Shares {
			share = origin.Owner.Namespace + "/" + origin.Owner.Name + "/" + share
		}
		tracks = addStrand(tracks, h, &origin, strand{series: s, share: share, own: v.isCardsOwn(&origin)})
	}
	for i := range tracks {
		v.separateShares(&tracks[i])
	}
	return tracks
}

// separateShares makes per-process series add up on a card that has no series of its own.
func (v *View) separateShares(t *track) {
	if t.history.source.Sharing != dialect.CopiesOrShares || len(t.strands) < 2 || !differ(t.strands) {
		return
	}
	for i, s := range t.strands {
		if owner := s.origin.Value().Owner; !s.own {
			t.strands[i].share = owner.Namespace + "/" + owner.Name
		}
	}
}

// differ reports whether the newest scrape told two pods different things.
func differ(strands []strand) bool {
	var first gpu.Sample
	for _, s := range strands {
		if s.own || len(s.samples) == 0 {
			continue
		}
		switch newest := s.samples[len(s.samples)-1]; {
		case newest.At > first.At:
			first = newest
		case newest.At == first.At && newest.Value != first.Value:
			return true
		}
	}
	return false
}

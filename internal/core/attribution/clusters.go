package attribution

import (
	"iter"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/spans"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// A shared backend may hold a pod of the same name from another cluster. The tests
// here look only at the signal that is read, and only at the object's own node and
// namespace. So the answer does not depend on what else is polled, or on other tenants.

// mayBeOtherCluster reports whether a series that names no known node may be
// from another cluster. The node is that of the object, or "" if it has none.
func (v *View) mayBeOtherCluster(signal gpu.Signal, origin *gpu.Origin, node string) bool {
	if origin.Cluster == "" {
		return false
	}
	if ours := v.clustersOn(signal, node); len(ours) > 0 {
		return !slices.Contains(ours, origin.Cluster)
	}
	return v.sharesNamespace(signal, origin.Cluster, origin.Owner.Namespace)
}

// clustersOn lists the cluster names in the series of one of our nodes.
func (v *View) clustersOn(signal gpu.Signal, node string) []string {
	var names []string
	collect := func(all iter.Seq[*samples.Series]) {
		for s := range all {
			if name := s.Origin().Cluster; name != "" {
				names = append(names, name)
			}
		}
	}
	for _, h := range v.Snapshot[signal] {
		if h.Source().Scope.Hardware() {
			collect(samples.ByHost(h, node))
			collect(samples.ByNode(h, node))
		}
	}
	return names
}

// sharesNamespace reports whether another cluster has series in the namespace at
// the same time as the named one. A name that replaced another is the same cluster.
func (v *View) sharesNamespace(signal gpu.Signal, name, namespace string) bool {
	var clusters spans.Names
	for _, h := range v.Snapshot[signal] {
		for _, c := range samples.Clusters(h, namespace) {
			clusters = clusters.With(c.Name, c.Span)
		}
	}
	return clusters.AreMixedWith(name)
}

// mixesClusters reports whether one object's live series come from two clusters:
// by their labels, or because two hosts report more devices than it asked for.
func (v *View) mixesClusters(tracks []Track, devicesAsked int) bool {
	var buffers [2][2]spans.Named // spares two allocations for each pod of each request
	clusters, hosts := spans.Names(buffers[0][:0]), spans.Names(buffers[1][:0])
	liveTracks := 0
	for i := range tracks {
		if v.Fresh(tracks[i].Span().Last) {
			liveTracks++
		}
		for _, s := range tracks[i].strands {
			if v.Fresh(s.Seen) {
				origin := s.Origin()
				clusters = clusters.With(origin.Cluster, s.Span())
				hosts = hosts.With(origin.Host, s.Span())
			}
		}
	}
	tooManyDevices := devicesAsked > 0 && liveTracks > devicesAsked && tracks[0].Source.Scope.Hardware()
	return clusters.AreMixed() || tooManyDevices && hosts.AreMixed()
}

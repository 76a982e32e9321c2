package samples

import (
	"cmp"
	"iter"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/spans"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// All yields every series.
func All(h *History) iter.Seq[*Series] {
	return func(yield func(*Series) bool) {
		for i := range h.series {
			if !yield(&h.series[i]) {
				return
			}
		}
	}
}

// ByOwner yields the series whose labels name that owner.
func ByOwner(h *History, owner gpu.Ref) iter.Seq[*Series] {
	return h.indexes.byOwner.find(h.series, owner)
}

// ByTarget yields the series that were scraped from that target, and whose owner is only tentative.
func ByTarget(h *History, target gpu.Ref) iter.Seq[*Series] {
	return h.indexes.byTarget.find(h.series, target)
}

// ByHost yields the series whose exporter gives that host name.
func ByHost(h *History, host string) iter.Seq[*Series] {
	return h.indexes.byHost.find(h.series, host)
}

// ByNode yields the series whose scrape gives that node name.
func ByNode(h *History, node string) iter.Seq[*Series] {
	return h.indexes.byNode.find(h.series, node)
}

// ByCard yields the series of the card with that CardKey, its slices included.
func ByCard(h *History, key string) iter.Seq[*Series] {
	return h.indexes.byCard.find(h.series, key)
}

// Clusters lists the clusters that the series of one namespace name.
func Clusters(h *History, namespace string) spans.Names { return h.clusters[namespace] }

func clustersByNamespace(all []Series) map[string]spans.Names {
	byNamespace := map[string]spans.Names{}
	for i := range all {
		origin := all[i].Origin()
		namespace := origin.Owner.Namespace
		byNamespace[namespace] = byNamespace[namespace].With(origin.Cluster, all[i].Span())
	}
	return byNamespace
}

// indexes depend only on which series a history has, so most polls reuse them.
type indexes struct {
	byID                   map[uint64]int32
	byOwner, byTarget      index[gpu.Ref]
	byHost, byNode, byCard index[string]
	namesClusters          bool
}

func newIndexes(all []Series) *indexes {
	total := len(all)
	x := &indexes{byID: make(map[uint64]int32, total)}
	for i := range int32(total) {
		origin := all[i].Origin()
		x.byID[all[i].ID] = i
		x.byOwner.add(origin.Owner.Ref, i, total)
		if origin.Tentative {
			x.byTarget.add(origin.Target.Ref, i, total)
		}
		x.byHost.add(origin.Host, i, total)
		x.byNode.add(origin.Node, i, total)
		x.byCard.add(CardKey(&origin), i, total)
		if origin.Cluster != "" {
			x.namesClusters = true
		}
	}
	return x
}

// CardKey is unique in the fleet, or empty if the labels do not identify the card.
func CardKey(origin *gpu.Origin) string {
	if origin.Device.UUID != "" {
		return origin.Device.UUID
	}
	host := cmp.Or(origin.Host, origin.Node)
	if host == "" || origin.Device.Index == "" {
		return ""
	}
	return host + "/" + origin.Device.Index
}

// index chains the series of each key through one array, which spares a slice
// per key. Positions are stored plus one, so that 0 ends a chain.
type index[K comparable] struct {
	last     map[K]int32
	previous []int32
}

func (x *index[K]) add(key K, position int32, total int) {
	var none K
	if key == none {
		return
	}
	if x.last == nil {
		x.last = map[K]int32{}
		x.previous = make([]int32, total)
	}
	x.previous[position] = x.last[key]
	x.last[key] = position + 1
}

func (x *index[K]) find(all []Series, key K) iter.Seq[*Series] {
	return func(yield func(*Series) bool) {
		for link := x.last[key]; link != 0; link = x.previous[link-1] {
			if !yield(&all[link-1]) {
				return
			}
		}
	}
}

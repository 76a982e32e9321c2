package aggregator

import (
	"cmp"
	"iter"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// indexes depend only on which series a history has, so most polls reuse them.
type indexes struct {
	byID map[uint64]int32
	// byTarget has only the series whose owner is tentative.
	byOwner, byTarget      index[gpu.Ref]
	byHost, byNode, byCard index[string]
	// cluster is the first that a series names.
	cluster         string
	severalClusters bool
}

func newIndexes(all []series) *indexes {
	x := &indexes{byID: make(map[uint64]int32, len(all))}
	for i := range int32(len(all)) {
		origin := all[i].origin.Value()
		x.byID[all[i].id] = i
		x.byOwner.add(origin.Owner.Ref, i, len(all))
		if origin.Tentative {
			x.byTarget.add(origin.Target.Ref, i, len(all))
		}
		x.byHost.add(origin.Host, i, len(all))
		x.byNode.add(origin.Node, i, len(all))
		x.byCard.add(cardKey(&origin), i, len(all))
		x.cluster = cmp.Or(x.cluster, origin.Cluster)
		x.severalClusters = x.severalClusters || origin.Cluster != "" && origin.Cluster != x.cluster
	}
	return x
}

// cardKey is unique in the fleet, or empty if the labels do not identify the card.
func cardKey(origin *gpu.Origin) string {
	if host := cmp.Or(origin.Host, origin.Node); origin.Device.UUID == "" && origin.Device.Index != "" && host != "" {
		return host + "/" + origin.Device.Index
	}
	return origin.Device.UUID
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
		x.last, x.previous = map[K]int32{}, make([]int32, total)
	}
	x.previous[position], x.last[key] = x.last[key], position+1
}

func (x *index[K]) find(all []series, key K) iter.Seq[*series] {
	return func(yield func(*series) bool) {
		for i := x.last[key]; i != 0 && yield(&all[i-1]); {
			i = x.previous[i-1]
		}
	}
}

package server

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
)

// holdings has the owner that each HPA with a built-in name has had its values from. It is immutable.
type holdings map[asker]serving.Owner

// holdOwners ties each HPA that has a value to its owner, until the HPA changes or goes.
// It returns the catalog's names that HPAs get.
func (r *router) holdOwners() (inUse []string) {
	held := holdings{}
	for _, autoscaler := range r.core.Cluster.Autoscalers("") {
		for _, m := range autoscaler.Metrics {
			if !m.IsCustom() || !r.isBuiltin(m.Name) {
				continue
			}
			a := askerOf(autoscaler, m)
			owner := r.ownerOfMetric(autoscaler, m)
			if holder := r.holderOf(a); holder != serving.Nobody {
				held[a] = holder
			} else if m.Value != nil && r.mayHold(owner, a) {
				held[a] = owner
			}
			// While the owner is in doubt, polling lets the first value come as soon as that ends.
			mayBecomeCatalog := owner == serving.InDoubt && r.inCatalog(m.Name)
			if owner == serving.Catalog || mayBecomeCatalog {
				inUse = append(inUse, m.Name)
			}
		}
	}
	r.held.Store(&held)
	slices.Sort(inUse)
	return slices.Compact(inUse)
}

// mayHold reports whether an HPA is to be tied to its owner. One with a target such as 70 is not tied to a rule,
// because that target also fits the built-in percentage. So it goes on with that when the rule is removed.
func (r *router) mayHold(owner serving.Owner, a asker) bool {
	if owner == serving.Rule {
		return !r.wantsPercent(a)
	}
	return owner == serving.Catalog || owner == serving.Forecast
}

func (r *router) holderOf(a asker) serving.Owner {
	if held := r.held.Load(); held != nil {
		return (*held)[a]
	}
	return serving.Nobody
}

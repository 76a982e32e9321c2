package server

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
)

// holdings has the owner that each HPA with a built-in name has had its values from. It is immutable.
type holdings map[asker]serving.Owner

func (r *router) inCatalog(name string) bool {
	_, found := r.core.Samples.Catalog().Metric(name)
	return found
}

func (r *router) isBuiltin(name string) bool { return r.inCatalog(name) || name == wire.ForecastMetric }

// isContested reports whether a name is built in, and could also be a rule's or the other adapter's.
func (r *router) isContested(name string) bool {
	return (r.hasRules || r.core.Forwarder != nil) && r.isBuiltin(name)
}

// claimsOn gathers the claims that are the same for every HPA in a namespace.
func (r *router) claimsOn(namespace, name string) serving.Claims {
	claim := r.claimant.Claim(namespace, name)
	return serving.Claims{
		Left:       slices.Contains(r.left, name),
		Rule:       claim == promrules.FirmClaim,
		MayBeRule:  claim == promrules.MayClaim,
		Catalog:    r.inCatalog(name),
		Forecast:   name == wire.ForecastMetric,
		Forwarding: r.core.Forwarder != nil,
	}
}

// ownerFor adds what is known of one HPA.
func (r *router) ownerFor(claims serving.Claims, a asker) serving.Owner {
	claims.Held = r.holderOf(a)
	// Such a target was written for a rule, even if this pod of the adapter has never seen that rule.
	if r.isContested(a.metric) && r.wantsShare(a) {
		claims.MayBeRule = true
	}
	return claims.Owner()
}

// ownerOfMetric returns who answers one metric of an HPA.
func (r *router) ownerOfMetric(autoscaler *hpa.Autoscaler, m hpa.Metric) serving.Owner {
	claims := r.claimsOn(autoscaler.Namespace, m.Name)
	claims.AsksForBuiltin = rollup.AsksForBuiltin(optionsOf(m))
	return r.ownerFor(claims, askerOf(autoscaler, m))
}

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
			mayBeCatalog := owner == serving.Catalog || owner == serving.InDoubt && r.inCatalog(m.Name)
			if mayBeCatalog && !slices.Contains(inUse, m.Name) {
				inUse = append(inUse, m.Name)
			}
		}
	}
	r.held.Store(&held)
	slices.Sort(inUse)
	return inUse
}

// mayHold lets an HPA with a target for a percentage go on to the built-in metric when its rule is removed. That is on its scale.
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

// ruling is who answers one request.
type ruling struct {
	owner  serving.Owner
	claims serving.Claims
	// askers is set only for a contested name.
	askers []asker
}

// ruleOn is the one place that decides who answers a request.
func (r *router) ruleOn(asked promrules.Request, inOthersPlace bool) ruling {
	decided := ruling{claims: r.claimsOn(namespaceOf(asked), asked.Metric)}
	decided.claims.AsksForBuiltin = rollup.AsksForBuiltin(asked.Series)
	decided.claims.InOthersPlace = inOthersPlace
	if r.isContested(asked.Metric) {
		decided.askers = askersOf(r.core.Cluster, asked)
	}
	decided.owner = r.commonOwner(decided.claims, decided.askers)
	return decided
}

func (r *router) commonOwner(claims serving.Claims, askers []asker) serving.Owner {
	if len(askers) == 0 {
		return claims.Owner()
	}
	owner := r.ownerFor(claims, askers[0])
	if slices.ContainsFunc(askers[1:], func(a asker) bool { return r.ownerFor(claims, a) != owner }) {
		return serving.InDoubt
	}
	return owner
}

package server

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
)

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
	// A target such as 0.7 was written for a rule, even if this pod of the adapter has never seen that rule.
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

// decision is who answers one request.
type decision struct {
	owner  serving.Owner
	claims serving.Claims
	// askers is set only for a contested name.
	askers []asker
}

// decideOwner is the one place that decides who answers a request.
func (r *router) decideOwner(asked promrules.Request, inOthersPlace bool) decision {
	decided := decision{claims: r.claimsOn(namespaceOf(asked), asked.Metric)}
	decided.claims.AsksForBuiltin = rollup.AsksForBuiltin(asked.Series)
	decided.claims.InOthersPlace = inOthersPlace
	if r.isContested(asked.Metric) {
		decided.askers = askersOf(r.core.Cluster, asked)
	}
	decided.owner = r.commonOwner(decided.claims, decided.askers)
	return decided
}

// commonOwner is in doubt if the HPAs that may have sent a request have different owners.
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

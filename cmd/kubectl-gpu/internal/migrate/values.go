package migrate

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
)

// Values are the chart's values for the move.
type Values struct {
	Prometheus struct {
		URL string `json:"url"`
	} `json:"prometheus,omitzero"`
	Rules struct {
		Custom   []promrules.Spec `json:"custom,omitempty"`
		External []promrules.Spec `json:"external,omitempty"`
		MaxAge   string           `json:"maxAge,omitempty"`
	} `json:"rules"`
	Forwarding struct {
		Enabled      bool     `json:"enabled"`
		LeaveMetrics []string `json:"leaveMetrics,omitempty"`
	} `json:"forwarding,omitzero"`
	APIService struct {
		External bool  `json:"external"`
		V1beta1  *bool `json:"v1beta1,omitempty"`
	} `json:"apiService,omitzero"`
	ExtraArgs []string `json:"extraArgs,omitempty"`
}

// chartValues leaves every name that an HPA uses with the other adapter, so that installing changes no value.
// With --replace, they are the values for the end of the move.
func (p *planner) chartValues() Values {
	var v Values
	v.Rules.Custom = p.customRules()
	for _, rule := range p.rules.External {
		v.Rules.External = append(v.Rules.External, rule.Spec)
	}
	v.APIService.External = len(p.rules.External) > 0 && p.mayServeExternal()
	otherServesCustom := len(p.slots.otherCustom) > 0
	if otherServesCustom || p.replace {
		// HPAs do not need v1beta1. If we never hold it, no rollback or uninstall can take it from the other adapter.
		v.APIService.V1beta1 = new(false)
	}
	if otherServesCustom && !p.replace {
		v.Forwarding.Enabled = true
		v.Forwarding.LeaveMetrics = p.namesOf(func(m *Metric) bool { return m.canBeLeft })
	}
	return v
}

// mayServeExternal reports whether that API is free, is ours, or belongs to the adapter that is being replaced.
func (p *planner) mayServeExternal() bool {
	owner := p.slots.external
	return owner == "" || owner == p.slots.ours || p.replace && owner == p.slots.replaced()
}

// namesOf returns the names of some of the HPAs' metrics, sorted and each once.
func (p *planner) namesOf(isWanted func(*Metric) bool) []string {
	var names []string
	for _, m := range p.Metrics {
		if isWanted(m) {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkInstallation finds what the values cannot carry over.
func (p *planner) checkInstallation() {
	for _, warning := range p.rules.Warnings {
		p.Findings.Add(show.Warning, promrules.BadRule, warning+".", "")
	}
	if p.Values.Prometheus.URL == "" {
		p.Findings.Add(show.Note, "NoURL", "The values do not say where Prometheus is.", "add prometheus.url, and put any password or parameters under config")
	}
	if slices.Contains(p.slots.otherCustom, "v1beta2") && !p.replace {
		p.Findings.Add(show.Warning, "OtherAdapter", "The other adapter also holds v1beta2.custom.metrics.k8s.io, which this one needs.",
			"remove that one APIService from its installation; HPAs then use v1beta1 by themselves")
	}
	if p.slots.other != "" && p.slots.resource == p.slots.other {
		p.Findings.Add(show.Warning, "ServesResourceMetrics", "The other adapter also serves CPU and memory, for kubectl top and for HPAs. This one does not.",
			"move metrics.k8s.io to metrics-server before you uninstall the other adapter")
	}
	if len(p.rules.External) > 0 && !p.Values.APIService.External {
		p.Findings.Add(show.Note, "ExternalTaken", "External metrics come from "+p.slots.external+", and that API cannot be shared.",
			"set apiService.external=true after you uninstall that adapter")
	}
}

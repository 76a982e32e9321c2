package migrate

import (
	"maps"
	"slices"
	"strings"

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
	} `json:"rules"`
	Forwarding struct {
		Enabled      bool     `json:"enabled"`
		LeaveMetrics []string `json:"leaveMetrics,omitempty"`
	} `json:"forwarding,omitzero"`
	APIService struct {
		External bool `json:"external"`
	} `json:"apiService,omitzero"`
}

// chartValues leaves every name that an HPA uses with the other adapter, so that installing changes no value.
func (p *planner) chartValues() Values {
	var v Values
	if isPlainURL(p.other.flags["prometheus-url"]) {
		v.Prometheus.URL = p.other.flags["prometheus-url"]
	}
	for _, rule := range p.rules.Custom {
		v.Rules.Custom = append(v.Rules.Custom, rule.Spec)
	}
	for _, rule := range p.rules.External {
		v.Rules.External = append(v.Rules.External, rule.Spec)
	}
	v.APIService.External = len(p.rules.External) > 0 && (p.slots.external == "" || p.slots.external == p.slots.ours)
	v.Forwarding.Enabled = len(p.slots.otherCustom) > 0
	for _, m := range p.Metrics {
		if v.Forwarding.Enabled && m.canBeLeft {
			v.Forwarding.LeaveMetrics = append(v.Forwarding.LeaveMetrics, m.Name)
		}
	}
	slices.Sort(v.Forwarding.LeaveMetrics)
	v.Forwarding.LeaveMetrics = slices.Compact(v.Forwarding.LeaveMetrics)
	return v
}

// isPlainURL is false for one with a password or parameters, which must not be printed.
func isPlainURL(text string) bool {
	return strings.HasPrefix(text, "http") && !strings.ContainsAny(text, "@?$")
}

// checkInstallation finds what the values cannot carry over.
func (p *planner) checkInstallation() {
	for _, warning := range p.rules.Warnings {
		p.Findings.Add(show.Warning, promrules.BadRule, warning+".", "")
	}
	if p.Values.Prometheus.URL == "" {
		p.Findings.Add(show.Note, "NoURL", "The values do not say where Prometheus is.", "add prometheus.url, and put any password or parameters under config")
	}
	var credentials []string
	for _, name := range slices.Sorted(maps.Keys(p.other.flags)) {
		if strings.HasPrefix(name, "prometheus-") && name != "prometheus-url" {
			credentials = append(credentials, "--"+name)
		}
	}
	if credentials != nil {
		p.Findings.Add(show.Warning, "Credentials", "The other adapter also has "+strings.Join(credentials, ", ")+", which the values leave out.",
			"set the same under prometheus in the values; see docs/configuration.md")
	}
	if slices.Contains(p.slots.otherCustom, "v1beta2") {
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

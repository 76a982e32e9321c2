package explain

import (
	"fmt"
	"io"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// gatewaysOf returns each pool once, however many pods and metrics name it.
func gatewaysOf(metrics []*Metric) []*report.Gateway {
	var gateways []*report.Gateway
	for _, m := range metrics {
		for _, item := range m.Items {
			gateway := item.Values[m.Name].Gateway
			if gateway == nil {
				continue
			}
			isSame := func(known *report.Gateway) bool { return known.Kind == gateway.Kind && known.Name == gateway.Name }
			if !slices.ContainsFunc(gateways, isSame) {
				gateways = append(gateways, gateway)
			}
		}
	}
	return gateways
}

func titleOf(g *report.Gateway) string {
	if g.Name == g.Kind {
		return g.Kind
	}
	return g.Name + " (" + g.Kind + ")"
}

// checkGateways finds what keeps requests from being counted.
func (a *analysis) checkGateways() {
	a.Gateways = gatewaysOf(a.Metrics)
	for _, g := range a.Gateways {
		// If it has cost the workload its value, there is a finding already.
		warn := func(reason gpu.Reason, message string) {
			if !a.Findings.Has(string(reason)) {
				a.Findings.Add(show.Warning, string(reason), message, reason.NextStep())
			}
		}
		if !g.IsWhollyScraped() {
			const message = "The gateway %s has %s, and Prometheus scrapes %d. Requests can go unseen, so the workload may grow too little, and does not go to sleep."
			warn(gpu.GatewayNotScraped, fmt.Sprintf(message, titleOf(g), show.Count(g.ReadyPods, "Ready pod"), g.ScrapedPods))
		}
		if g.Blind {
			warn(gpu.GatewayBlind, "The gateway "+titleOf(g)+" cannot read some of the pods. It takes them for full, and holds requests that they have room for.")
		}
		if g.OtherModels {
			a.Findings.Add(show.Warning, "OtherModels",
				"The gateway "+titleOf(g)+" has had requests for model names that the workload's arguments do not give. They neither grow nor wake it.",
				"if the workload serves those names, list them in its arguments, as in --served-model-name")
		}
	}
}

// printGateway shows the path of the whole pool's requests.
func printGateway(w io.Writer, g *report.Gateway) {
	fmt.Fprintf(w, "gateway %s, %d of %s scraped\n", show.Text(titleOf(g)), g.ScrapedPods, show.Count(g.ReadyPods, "pod"))
	if g.ScrapedPods > 0 {
		perSecond := func(rate float64) string { return show.Number(rate, 2) + "/s" }
		fmt.Fprintf(w, "  arrived %s, held %s, shed %s, served %s\n", perSecond(g.Arrived), show.Number(g.Held, 0), perSecond(g.Shed), perSecond(g.Served))
	}
	if len(g.Roles) > 1 {
		show.Table(w, "  ", roleRows(g))
	}
	fmt.Fprintln(w)
}

// roleRows gives each role's share of the requests that are in the pods.
func roleRows(g *report.Gateway) [][]string {
	var inPods float64
	for _, role := range g.Roles {
		inPods += role.Running + role.Waiting
	}
	rows := [][]string{{"ROLE", "PODS", "RUNNING", "WAITING", "SHARE"}}
	for _, role := range g.Roles {
		name := role.Role
		if name == g.Role {
			name += " (this one)"
		}
		var share *float64
		if inPods > 0 {
			share = new(100 * (role.Running + role.Waiting) / inPods)
		}
		rows = append(rows, []string{name, fmt.Sprint(role.Pods), show.Number(role.Running, 0), show.Number(role.Waiting, 0), show.Amount(share, gpu.Percent)})
	}
	return rows
}

package wire

import (
	"path"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// The routes of the reports other than the main one, .../gpureports/v1. They share its resource,
// so the RBAC rules that guard it guard them too, per namespace or for the cluster.
const (
	// HistoryRoute tells an HPA's past: .../gpureports/history?name=HPA&since=12h.
	// With until=2026-03-01T06:00:00Z, those hours end then. An older adapter ignores that.
	HistoryRoute = "history"
	// LoadRoute tells a workload's recorded gpu_demand in the last day: .../gpureports/load?workload=Deployment/chat.
	LoadRoute = "load"
	// UsageRoute counts GPU-hours.
	UsageRoute = "usage"
	// ServerLoadRoute tells how much of its pods an LLM workload needed: .../gpureports/serverload?workload=chat&from=TIME&until=TIME.
	ServerLoadRoute = "serverload"
	// RulesRoute tells what the rules make of a request.
	RulesRoute = "rules"
	// ForecastRoute tells how a workload's floor came about.
	ForecastRoute = "forecast"
	// FilesRoute tells which of its files the adapter has refused.
	FilesRoute = "files"
)

// Files is the answer of FilesRoute. It leaves out the errors, which may quote the files, because tenants can read it.
type Files struct {
	// Refused has "config" or "rules" while the last good version of that file is in use.
	Refused []string `json:"refused,omitempty"`
}

// ForecastMetric is the name under which HPAs ask for that floor.
const ForecastMetric = "gpu_load_forecast"

// Path is the route of the report with that name.
func Path(namespace, name string) string {
	return path.Join(path.Dir(report.Request{Namespace: namespace}.Path()), name)
}

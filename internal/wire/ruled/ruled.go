// Package ruled is the JSON of the route that tells what the rules make of a request.
package ruled

import "github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"

// Explanation tells what the rules do. Its JSON only ever gains fields.
type Explanation struct {
	// Replaced are the built-in names that a rule defines.
	Replaced []string `json:"replaced,omitempty"`
	// Names are those that the rules give, custom and external. Only a cluster-wide explanation has them.
	Names []string `json:"names,omitempty"`
	// Problems are the parts of the file that do not work. Only a cluster-wide explanation has them.
	Problems []string `json:"problems,omitempty"`
	// Metric is set if one was asked for.
	Metric *MetricExplanation `json:"metric,omitempty"`
}

// MetricExplanation tells how one request is answered.
type MetricExplanation struct {
	// Defined is set if a rule gives the name. Otherwise Problem says why none does.
	Defined bool `json:"defined"`
	// Left is set if HPAs get the name from another adapter all the same.
	Left bool `json:"left,omitempty"`
	// Forecast is set if the name is the forecast's. Adapters before 0.2.0 never set it, and give a Problem instead.
	Forecast bool `json:"forecast,omitempty"`
	// Rule is the rule's place in the file, and Series the name that it reads.
	Rule   string `json:"rule,omitempty"`
	Series string `json:"series,omitempty"`
	// Query is the PromQL that was sent.
	Query string `json:"query,omitempty"`
	// Values are by the object's name. An external metric's are by the labels of the series.
	Values map[string]float64 `json:"values,omitempty"`
	// Missing names the objects that have no value.
	Missing []string `json:"missing,omitempty"`
	// Ambiguous names those for which the query gives several series.
	Ambiguous []string `json:"ambiguous,omitempty"`
	// Problem says why there is no value at all, or why the Missing have none.
	Problem *report.Problem `json:"problem,omitempty"`
}

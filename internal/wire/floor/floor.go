// Package floor is the JSON of the route that tells how a workload's forecast came about.
package floor

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Explanation is the reply. Its JSON only ever gains fields.
type Explanation struct {
	Value float64         `json:"value"`
	Lead  metav1.Duration `json:"lead"`
	// Of is the metric whose total is forecast.
	Of       string `json:"of,omitempty"`
	Forecast *Test  `json:"forecast,omitempty"`
	// Problem says why the value is always 0.
	Problem *report.Problem `json:"problem,omitempty"`
}

// Test is how the best pattern did on the past.
type Test struct {
	// Pattern is empty if none passed the test. The floor is then 0.
	Pattern string `json:"pattern,omitempty"`
	// TestedDays is how much of the past the test covered.
	TestedDays float64 `json:"testedDays"`
	// Foreseen is a share, from 0 to 1, of the load that rose faster than pods could start.
	// It is the share for which the pattern would have had pods ready.
	Foreseen float64 `json:"foreseen"`
}

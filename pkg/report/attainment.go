package report

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The values of Attainment.Source. Only the gateway's times include the wait there.
const (
	AtGateway = "gateway"
	AtPods    = "pods"
)

// Attainment is how the requests of the last Window fared against a goal.
type Attainment struct {
	// Option is "ttft" or "tpot", and Seconds its value. Percentile is set for ttft.
	Option     string          `json:"option"`
	Seconds    float64         `json:"seconds"`
	Percentile float64         `json:"percentile,omitempty"`
	Window     metav1.Duration `json:"window"`
	// Source is empty if there is no histogram to read. Pods counts those whose histograms were read.
	Source string `json:"source,omitempty"`
	Pods   int    `json:"pods,omitempty"`
	// CountsShed is set if a gateway tells what it has shed.
	CountsShed bool `json:"countsShed,omitempty"`
	// Share is nil if no request was timed.
	Share *Share `json:"share,omitempty"`
	// BoundBelow and BoundAbove are the histogram's bounds around Seconds. Each is 0 if there is none.
	BoundBelow float64 `json:"boundBelow,omitempty"`
	BoundAbove float64 `json:"boundAbove,omitempty"`
}

// Share is the percent of the requests that met a goal. It is a range, because the goal may lie inside a histogram's bucket.
type Share struct {
	AtLeast float64 `json:"atLeast"`
	AtMost  float64 `json:"atMost"`
	// Shed is the percent that a gateway shed. They count as missed.
	Shed float64 `json:"shed,omitempty"`
}

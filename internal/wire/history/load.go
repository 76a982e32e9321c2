package history

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Load is the reply of the route that tells a workload's past load.
type Load struct {
	Step metav1.Duration `json:"step"`
	// BusyPods is the total gpu_demand in whole pods, oldest first. It leaves out the steps of which nothing was recorded.
	BusyPods []float64 `json:"busyPods"`
}

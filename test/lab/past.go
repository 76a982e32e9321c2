package lab

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"
	"time"
)

// PastLength is how far back the generated past goes.
const PastLength = 3 * 24 * time.Hour

// PastService is a vLLM Deployment that kept one size through the generated past. Each pod has one H100.
type PastService struct {
	Namespace, Name string
	Pods            int
	// HasHPA gives it an HPA on utilization, which an LLM server holds at its maximum of Pods.
	HasHPA bool
	// Load is the truth: how many pods the requests would keep full, at an hour of the past.
	Load func(hour float64) float64
}

// Oversized has five pods for a daily wave that fills from a fifth of a pod to a little over one.
var Oversized = PastService{
	Namespace: "shop", Name: "chat", Pods: 5, HasHPA: true,
	Load: func(hour float64) float64 { return 0.65 - 0.45*math.Cos(2*math.Pi*hour/24) },
}

// Overloaded has two pods that are nearly full. Every six hours a rush outruns them, and its requests queue.
var Overloaded = PastService{
	Namespace: "docs", Name: "summarize", Pods: 2,
	Load: func(hour float64) float64 {
		hoursFromRush := math.Abs(math.Mod(hour, 6) - 2)
		return 1.7 + 0.9*max(0, 1-hoursFromRush/0.75)
	},
}

// NeededPods is the mean of the fewest pods that keep the true load under a target, such as 0.7.
func (s PastService) NeededPods(target float64) float64 {
	sum := 0.0
	for minute := range int(PastLength.Minutes()) {
		sum += math.Ceil(s.Load(float64(minute)/60) / target)
	}
	return sum / PastLength.Minutes()
}

// AddPast creates the services' objects, and restarts Prometheus with their series for the last PastLength.
// The lab should be APIOnly, so that nothing runs or resizes them.
func (l *Lab) AddPast(services ...PastService) error {
	for _, s := range services {
		if _, err := l.Run(s.manifest(), "kubectl", "apply", "-f", "-"); err != nil {
			return err
		}
	}
	file := l.Path("past.txt")
	if err := writePast(file, services); err != nil {
		return err
	}
	l.Prometheus.Stop(syscall.SIGTERM)
	// promtool reads the whole file once for each block, so the blocks are long.
	_, err := l.Run("", "promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=486h", file, l.Path("tsdb"))
	if err = errors.Join(err, os.Remove(file), l.Prometheus.Start()); err != nil {
		return err
	}
	return l.Await(time.Minute, func() error {
		_, err := l.Query("vllm:num_requests_running offset 1h")
		return err
	})
}

// PrometheusFlags point a command of the plugin at the lab's Prometheus.
func (l *Lab) PrometheusFlags() string {
	return fmt.Sprintf("--prometheus-url=%s --prometheus-ca-file=%s", l.PrometheusURL, l.Path("ca.crt"))
}

// writePast writes a file in the OpenMetrics format.
func writePast(path string, services []PastService) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	start := time.Now().Add(-PastLength)
	for _, s := range services {
		s.play(out, start)
	}
	fmt.Fprintln(out, "# EOF")
	return errors.Join(out.Flush(), file.Close())
}

func (s PastService) manifest() string {
	manifest := fmt.Sprintf(`apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      containers:
        - name: server
          image: vllm/vllm-openai
          args: [--max-num-seqs=%[4]d]
          resources: {limits: {nvidia.com/gpu: 1}}
`, s.Namespace, s.Name, s.Pods, pastServer.MaxBatch)
	if !s.HasHPA {
		return manifest
	}
	return manifest + fmt.Sprintf(`---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[2]s}
  minReplicas: 1
  maxReplicas: %[3]d
  metrics:
    - type: Pods
      pods:
        metric: {name: DCGM_FI_DEV_GPU_UTIL}
        target: {type: AverageValue, averageValue: "50"}
`, s.Namespace, s.Name, s.Pods)
}

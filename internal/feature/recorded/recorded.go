// Package recorded answers one question: how many pods did a workload run, and how much work did they have?
// It needs only the backend. The means of each step pass through the adapter's own stages as if they were scrapes,
// so the cost follows the number of steps, which is bounded, and not the length of the history.
package recorded

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/podnames"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// maxSteps gives a day a step of one minute.
const maxSteps = 1440

// ErrNoSeries means that the backend has nothing on the workload's pods in that time.
var ErrNoSeries = errors.New("no GPU utilization and no server metrics")

// Backend is the querier's client.
type Backend interface {
	Names(ctx context.Context, span time.Duration) ([]string, error)
	Steps(ctx context.Context, query string, first, last time.Time, step time.Duration, visit func(*querier.Series)) error
}

// Workload says whose past to read. Its pods are found by their names, since most are gone.
type Workload struct {
	Namespace string
	// Kind is empty if it is unknown. The names that any controller gives its pods then match.
	Kind cluster.Kind
	Name string
	// Template is nil if the cluster cannot be read. Its arguments give the batch limit.
	Template *corev1.PodTemplateSpec
	// Example is one of its pods, for a caller that has no template. It may be nil.
	Example *cluster.Pod
	// MaxBatch, if set, is the capacity option of gpu_demand. It replaces the template's limit.
	MaxBatch int
}

// podPattern matches the names of all the pods that the workload has had.
func (w Workload) podPattern() string {
	name := regexp.QuoteMeta(w.Name)
	switch w.Kind {
	case cluster.Deployment, cluster.StatefulSet:
		return podnames.Pattern(w.Name, w.Kind == cluster.StatefulSet)
	case cluster.PodKind:
		return name
	default:
		return podnames.AnyPattern(w.Name)
	}
}

// Past is what a workload did.
type Past struct {
	// Steps are oldest first. The first begins at From, and each lasts for Step.
	Steps []Step
	From  time.Time
	Step  time.Duration
	// IsLLM is set for an LLM server. Its load comes from its requests, and any other from its GPUs' utilization.
	IsLLM bool
	// Batch is the most requests that a pod of an LLM server runs at once.
	Batch Range
	// WhyRange says, in full sentences, why the load is only bounded. It is empty if Low and High are the same.
	WhyRange string
	// GPUsPerPod is what the latest pods hold: the most cards that one ever reported, or the template's if that is more. It is 0 if neither says.
	GPUsPerPod int
	// HasSmallRequests is set if the rate of requests, or the smoothness of the load, shows that each is little work.
	HasSmallRequests bool
}

// Step is the mean of one stretch of time.
type Step struct {
	// Pods is how many ran. One that ran for half of the step counts as a half.
	Pods float64
	// Load is the work that was offered, in busy pods.
	Load Range
	// IsUnknown is set if pods ran, but none had a value. Load is then from 0 to Pods.
	IsUnknown bool
	// IsSaturated is set if the pods were full. Work that was turned away left no trace, so the load may have been higher.
	IsSaturated bool
}

// Range holds a value that is only known to lie between two bounds. They are equal if it is known.
type Range struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// PodHours is the time that all the pods ran.
func (p *Past) PodHours() float64 {
	pods := 0.0
	for _, step := range p.Steps {
		pods += step.Pods
	}
	return pods * p.Step.Hours()
}

// Read returns a workload's past. It makes one query for each metric that gpu_demand reads and the backend has,
// and one more for those that show whether a pod runs.
func Read(ctx context.Context, backend Backend, catalog *dialect.Catalog, workload Workload, from, until time.Time) (*Past, error) {
	step := (until.Sub(from) + maxSteps*time.Minute - 1) / (maxSteps * time.Minute) * time.Minute
	if until.Sub(from) < time.Minute {
		return nil, fmt.Errorf("a history must be at least a minute long, and this one has %s", until.Sub(from).Round(time.Second))
	}
	count := int(until.Sub(from) / step)
	past := &Past{From: until.Truncate(time.Second).Add(-time.Duration(count) * step), Step: step, Steps: make([]Step, count)}

	record, err := newFetcher(ctx, backend, catalog, workload, past).record(ctx)
	if err != nil {
		return nil, err
	}
	if len(record.presence) == 0 {
		return nil, ErrNoSeries
	}
	return past, measure(ctx, record, workload, past)
}

// Until is the end of the last step.
func (p *Past) Until() time.Time { return p.From.Add(time.Duration(len(p.Steps)) * p.Step) }

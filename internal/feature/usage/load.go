package usage

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/recorded"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// LoadRequest asks for the load of one LLM workload.
type LoadRequest struct {
	Workload gpu.Ref
	Span
}

// Params are the request's query parameters.
func (r LoadRequest) Params() url.Values {
	return url.Values{"workload": {r.Workload.Name}, "from": {r.From.UTC().Format(time.RFC3339)}, "until": {r.To.UTC().Format(time.RFC3339)}}
}

// ParseLoadRequest is the inverse of Params.
func ParseLoadRequest(namespace string, params url.Values) (LoadRequest, error) {
	from, badFrom := time.Parse(time.RFC3339, params.Get("from"))
	until, badUntil := time.Parse(time.RFC3339, params.Get("until"))
	r := LoadRequest{Workload: gpu.Ref{Namespace: namespace, Name: params.Get("workload")}, Span: Span{From: from, To: until}}
	switch {
	case namespace == "" || r.Workload.Name == "":
		return r, errors.New("name a workload, and begin the path with /namespaces/NAME")
	case errors.Join(badFrom, badUntil) != nil || !until.After(from):
		return r, errors.New("give from and a later until, as 2026-12-31T00:00:00Z")
	case time.Since(from) > oldestFrom || until.Sub(from) > oldestFrom:
		return r, errors.New("from and until must be within the last 62 days")
	}
	return r, nil
}

// ServerLoad is the reply to a LoadRequest, in pod-hours. It is zero if the load is unknown. Its JSON only ever gains fields.
type ServerLoad struct {
	// Ran are those in which the load is known.
	Ran float64 `json:"ranHours"`
	// Existed is the time over which those are spread, in plain hours.
	Existed float64 `json:"existedHours"`
	// Busy are those that the work would have filled.
	Busy recorded.Range `json:"busyHours"`
	// RightSized are those of an autoscaler that follows the load at the usual target, with at least one pod.
	RightSized recorded.Range `json:"rightSizedHours"`
	// Saturated are those of Ran in which the pods were full. The load may then have been above both bounds.
	Saturated float64 `json:"saturatedHours,omitempty"`
	// WhyRange says why the bounds differ.
	WhyRange string `json:"whyRange,omitempty"`
}

// MeasureLoad sums up what package recorded finds.
func MeasureLoad(ctx context.Context, store *promql.Store, mirror *cluster.Mirror, r LoadRequest) (*ServerLoad, error) {
	if r.To.Sub(r.From) < time.Minute {
		return &ServerLoad{}, nil
	}
	workload := recorded.Workload{Namespace: r.Workload.Namespace, Name: r.Workload.Name, Example: newestPod(mirror, r.Workload)}
	past, err := recorded.Read(ctx, store, store.Catalog, workload, r.From, r.To)
	if errors.Is(err, recorded.ErrNoSeries) {
		return &ServerLoad{}, nil
	}
	if err != nil {
		return nil, err
	}
	return loadOf(past), nil
}

func newestPod(mirror *cluster.Mirror, workload gpu.Ref) (newest *cluster.Pod) {
	for _, pod := range mirror.Pods(workload.Namespace, labels.Everything()) {
		if workloadName(pod.Name, pod) == workload.Name && (newest == nil || pod.Created > newest.Created) {
			newest = pod
		}
	}
	return newest
}

func loadOf(past *recorded.Past) *ServerLoad {
	load := &ServerLoad{}
	if !past.IsLLM {
		return load
	}
	hours := past.Step.Hours()
	for _, step := range past.Steps {
		if step.IsUnknown || step.Pods == 0 {
			continue
		}
		load.Ran += hours * step.Pods
		load.Existed += hours * min(1, step.Pods)
		if step.IsSaturated {
			load.Saturated += hours * step.Pods
		}
		load.Busy.Low += hours * min(step.Load.Low, step.Pods)
		load.Busy.High += hours * min(step.Load.High, step.Pods)
		load.RightSized.Low += hours * podsFor(step.Load.Low, step.Pods)
		load.RightSized.High += hours * podsFor(step.Load.High, step.Pods)
	}
	if load.Busy.Low < load.Busy.High {
		load.WhyRange = past.WhyRange
	}
	return load
}

// podsFor is the right size in a step. If less than one pod ran, the workload existed for only that part of it.
func podsFor(load, ran float64) float64 {
	existed := min(1, ran)
	return existed * max(1, math.Ceil(load/existed/hpa.UsualLoad))
}

// Bounded returns a store for one request to the adapter. It fails once its replies would take over 32 MiB.
func Bounded(store *promql.Store) *promql.Store {
	return &promql.Store{Client: &boundedClient{Client: store.Client, samplesLeft: 4_000_000}, Catalog: store.Catalog}
}

type boundedClient struct {
	promql.Client
	samplesLeft int
}

func (c *boundedClient) Steps(ctx context.Context, query string, first, last time.Time, step time.Duration, visit func(*querier.Series)) error {
	err := c.Client.Steps(ctx, query, first, last, step, func(s *querier.Series) {
		c.samplesLeft -= len(s.Samples)
		if c.samplesLeft >= 0 {
			visit(s)
		}
	})
	if c.samplesLeft < 0 {
		return wire.Error(http.StatusRequestEntityTooLarge, "its past is too large for the adapter; give --prometheus-url")
	}
	return err
}

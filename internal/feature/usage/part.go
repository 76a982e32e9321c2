// Package usage counts the GPU-hours that pods held and used.
//
// It looks at the fleet at evenly spaced instants, and each stands for one step of time. The
// adapter measures a few of them at a time, as a Part. The plugin adds the parts up in a Summary.
package usage

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// The limits.
const (
	MaxSince = 62 * 24 * time.Hour
	// MaxPoints is the most instants in one part.
	MaxPoints = 100
	// Instants is how many a whole report has at most. A month then has one every 22 minutes.
	Instants = 2000
)

// oldestFrom leaves a day for the clocks to differ.
const oldestFrom = MaxSince + 24*time.Hour

// Request asks for the instants From + Step, From + 2 x Step, and so on.
type Request struct {
	// Namespace is empty for all.
	Namespace string
	From      time.Time
	Step      time.Duration
	Points    int
	// Label is the key whose value each pod of the reply is to have. It may be empty.
	Label string
}

// Params are the request's query parameters.
func (r Request) Params() url.Values {
	params := url.Values{"from": {r.From.UTC().Format(time.RFC3339)}, "step": {r.Step.String()}, "points": {strconv.Itoa(r.Points)}}
	if r.Label != "" {
		params.Set("label", r.Label)
	}
	return params
}

// ParseRequest is the inverse of Params.
func ParseRequest(namespace string, params url.Values) (Request, error) {
	from, badFrom := time.Parse(time.RFC3339, params.Get("from"))
	step, badStep := time.ParseDuration(params.Get("step"))
	points, badPoints := strconv.Atoi(params.Get("points"))
	r := Request{Namespace: namespace, From: from.Truncate(time.Second), Step: step.Truncate(time.Second), Points: points, Label: params.Get("label")}
	switch {
	case errors.Join(badFrom, badStep, badPoints) != nil:
		return r, errors.New("give from as 2026-12-31T00:00:00Z, step as 5m, and points as a number")
	case r.Step < time.Second || r.Step > time.Hour:
		return r, errors.New("step must be from 1s to 1h")
	case points < 1 || points > MaxPoints:
		return r, fmt.Errorf("points must be from 1 to %d", MaxPoints)
	case time.Since(from) > oldestFrom:
		return r, errors.New("from must be within the last 62 days")
	}
	return r, nil
}

// instant is the time of a point, counted from 0.
func (r Request) instant(point int) time.Time { return r.From.Add(time.Duration(point+1) * r.Step) }

// End is the last instant.
func (r Request) End() time.Time { return r.instant(r.Points - 1) }

// Part is the reply to a request. Its JSON only ever gains fields.
type Part struct {
	// Revision is 0 from an adapter that knows nothing of GPU models, labels or the load of LLM servers.
	Revision  int         `json:"revision,omitempty"`
	Pods      []*Pod      `json:"pods"`
	Workloads []*Workload `json:"workloads"`
	// Gaps are the times in which no GPU reported at all.
	Gaps []Span `json:"gaps,omitempty"`
	// FreeHours are those that no pod held. Only a part of the whole cluster has them.
	FreeHours float64 `json:"freeHours,omitempty"`
	// Free says where those hours were.
	Free []FreeCards `json:"free,omitempty"`
}

// revision is that of the parts that this version makes.
const revision = 1

// Cards are the cards of one model on one node.
type Cards struct {
	Node string `json:"node"`
	// Model is empty if the exporter does not say.
	Model string `json:"model,omitempty"`
}

// FreeCards are GPU-hours that no pod held.
type FreeCards struct {
	Cards
	Hours float64 `json:"hours"`
	// Cost is set by the plugin, if the model has a price.
	Cost *float64 `json:"cost,omitempty"`
}

// Span is a stretch of time.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Hours are GPU-hours. Held includes NoData, in which the use is unknown.
type Hours struct {
	Held   float64 `json:"heldHours"`
	Used   float64 `json:"usedHours"`
	NoData float64 `json:"noDataHours"`
}

// Idle are the hours that are known to have gone unused.
func (h Hours) Idle() float64 { return max(0, h.Held-h.NoData-h.Used) }

func (h *Hours) add(more Hours) {
	h.Held += more.Held
	h.Used += more.Used
	h.NoData += more.NoData
}

// PodKey tells pods apart. A StatefulSet's pod keeps its name when it moves.
type PodKey struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Node      string `json:"node"`
}

// Pod is one pod's use.
type Pod struct {
	PodKey
	Hours
	Workload string    `json:"workload"`
	Stays    []Stay    `json:"stays"`
	LastBusy time.Time `json:"lastBusy,omitzero"`
	// Runs is set if the pod still exists and holds its GPUs.
	Runs      bool `json:"runs,omitempty"`
	LLMServer bool `json:"llmServer,omitempty"`
	// Kind is that of its workload, if an autoscaler can size that.
	Kind cluster.Kind `json:"kind,omitempty"`
	// IsDeleted is set if the cluster has its node, and no longer has the pod.
	IsDeleted bool `json:"isDeleted,omitempty"`
	// HeldByModel splits its held hours by the model of the card.
	HeldByModel map[string]float64 `json:"heldByModel,omitempty"`
	// Label is its value for the request's label.
	Label string `json:"label,omitempty"`
}

// Stay is a time in which a pod held the same number of GPUs.
type Stay struct {
	Span
	GPUs float64 `json:"gpus"`
	// Reporting is how many devices those GPUs are on. Asked is how many the pod asked for, or 0 if that is unknown.
	Reporting int `json:"reporting,omitempty"`
	Asked     int `json:"asked,omitempty"`
	// ThenSilent is set if it ended because a card stopped reporting, and not because the pod left it.
	ThenSilent bool `json:"thenSilent,omitempty"`
}

// Workload is what the advice on a workload's size needs.
type Workload struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// InstantsByNeed counts the instants by the pods that would have carried the load. InstantsByPercent counts them by its utilization.
	InstantsByNeed    map[int]int `json:"instantsByNeed"`
	InstantsByPercent map[int]int `json:"instantsByPercent"`
	// Minimum is its HPA's minReplicas, or else the size of its Deployment or StatefulSet. It is 0 if there is none of these.
	Minimum int `json:"minimum,omitempty"`
	// Model is that of the one whole card that each pod had. It is empty if any had more, less or another.
	Model string `json:"model,omitempty"`
	// PeakMemory is the most bytes in use on one card, or 0 if that is unknown.
	PeakMemory float64 `json:"peakMemory,omitempty"`
}

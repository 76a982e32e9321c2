// Package report defines the adapter's read-only account of its values: the
// devices, history and reasons behind them. Version v1 only ever gains fields.
package report

import (
	"net/url"
	"path"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// The route looks like an object named after its version, so that plain RBAC
// rules on Resource guard it, per namespace or for the whole cluster.
const (
	APIPath  = "/apis/custom.metrics.k8s.io/v1beta2"
	Resource = "gpureports"
	Version  = "v1"
)

// UnknownMetric begins the message of the 404 for a name that the adapter does not have.
const UnknownMetric = "gpu-metrics-adapter has no metric"

// Request selects what to report on. With no Kind, the report has no items and
// describes the adapter alone.
type Request struct {
	// Namespace is empty for nodes, and for all namespaces.
	Namespace string
	// Kind is a built-in kind such as Deployment, or else a resource such as rollouts.argoproj.io.
	Kind string
	// Name and LabelSelector narrow the objects.
	Name, LabelSelector string
	Metrics             []string
	// Options are as in an HPA's metric selector, such as "window=5m,stat=max".
	Options string
	// Detail adds each device, and each pod of a group.
	Detail bool
}

// Path is the route for the request.
func (r Request) Path() string {
	if r.Namespace == "" {
		return path.Join(APIPath, Resource, Version)
	}
	return path.Join(APIPath, "namespaces", r.Namespace, Resource, Version)
}

// Params are the request's query parameters.
func (r Request) Params() url.Values {
	params := url.Values{"metric": r.Metrics}
	for name, value := range map[string]string{"kind": r.Kind, "name": r.Name, "labelSelector": r.LabelSelector, "metricLabelSelector": r.Options} {
		if value != "" {
			params.Set(name, value)
		}
	}
	if r.Detail {
		params.Set("detail", "true")
	}
	return params
}

// ParseRequest is the inverse of Path and Params.
func ParseRequest(namespace string, params url.Values) Request {
	return Request{
		Namespace: namespace, Kind: params.Get("kind"), Name: params.Get("name"), LabelSelector: params.Get("labelSelector"),
		Metrics: params["metric"], Options: params.Get("metricLabelSelector"), Detail: params.Get("detail") == "true",
	}
}

// Report is the answer.
type Report struct {
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Adapter Adapter   `json:"adapter"`
	// Warnings name the options that have no effect.
	Warnings []string `json:"warnings,omitempty"`
	// Attainment is of all the items together, for each goal in the options. It needs Detail and a namespace.
	Attainment []Attainment `json:"attainment,omitempty"`
	Items      []Item       `json:"items"`
}

// Adapter describes the adapter that answered.
type Adapter struct {
	// Version is its release. The first release leaves it out.
	Version      string          `json:"version,omitempty"`
	Window       metav1.Duration `json:"window"`
	MaxWindow    metav1.Duration `json:"maxWindow"`
	MaxSampleAge metav1.Duration `json:"maxSampleAge"`
	Warmup       metav1.Duration `json:"warmup"`
	Metrics      []Metric        `json:"metrics"`
	// PodCombines are the values that the pods option takes.
	PodCombines []gpu.Combine `json:"podCombines,omitempty"`
	// Forwarding is set if other names go to the owner of v1beta1.
	Forwarding bool `json:"forwarding,omitempty"`
	// Problem is set if the backend or the cluster cannot be read.
	Problem *Problem `json:"problem,omitempty"`
	// Sources are those that have series, for the metrics asked. Only a cluster-wide report has them.
	Sources []Source `json:"sources,omitempty"`
	// Scrapes are the jobs that collect those sources.
	Scrapes []Scrape `json:"scrapes,omitempty"`
}

// ForAverageValue returns the value of the pods option that suits a target of type
// AverageValue: "total", or "sum" if the adapter is too old to have that.
func (a Adapter) ForAverageValue() gpu.Combine {
	if slices.Contains(a.PodCombines, gpu.Total) {
		return gpu.Total
	}
	return gpu.Sum
}

// Metric is a name that the adapter knows.
type Metric struct {
	Name string   `json:"name"`
	Unit gpu.Unit `json:"unit,omitempty"`
	// Combine is the default over a group's pods.
	Combine gpu.Combine `json:"combine"`
	// Object is Deployment or Service for a signal from outside the pods.
	Object string `json:"object,omitempty"`
	// Left is set if HPAs get this name from another adapter.
	Left bool `json:"left,omitempty"`
	// Signal is the one that the metric is first of all read from.
	Signal gpu.Signal `json:"signal,omitempty"`
	// Ceiling is the highest value that one pod can have, with the options that were asked. It is 0 if there is none.
	Ceiling float64 `json:"ceiling,omitempty"`
}

// Source is one Prometheus metric name that has series.
type Source struct {
	Signal         gpu.Signal      `json:"signal"`
	Dialect        string          `json:"dialect"`
	Name           string          `json:"name"`
	Series         int             `json:"series"`
	Newest         time.Time       `json:"newest"`
	ScrapeInterval metav1.Duration `json:"scrapeInterval"`
}

// Scrape is the part of a source that one job collects.
type Scrape struct {
	Name     string          `json:"name"`
	Job      string          `json:"job"`
	Interval metav1.Duration `json:"interval"`
	// LacksLabels is set if none of its series says which pod, card or node it is about.
	LacksLabels bool `json:"lacksLabels,omitempty"`
}

// Item is one object.
type Item struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Node is set for a pod.
	Node string `json:"node,omitempty"`
	// WantsGPU is set if the pod, or any pod of the group, asks for one.
	WantsGPU bool             `json:"wantsGPU,omitempty"`
	Values   map[string]Value `json:"values"`
}

// Value is one metric of one object. It has either a Value or a Problem.
type Value struct {
	Value   *float64  `json:"value,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Problem *Problem  `json:"problem,omitempty"`
	// History is the mean of the devices' raw readings in the window, oldest first.
	History []float64 `json:"history,omitempty"`
	// GPUs counts the devices or engines that have a value.
	GPUs int `json:"gpus,omitempty"`
	// Filled counts the devices or pods whose part in a sum is estimated.
	Filled int `json:"filled,omitempty"`
	// Combine is how the object's parts were combined: a group's pods, or else its devices.
	Combine gpu.Combine `json:"combine,omitempty"`
	// SteadyPods is set if pods have just come or gone, and a sum is that of the
	// last time when their number held still. It is that number.
	SteadyPods int `json:"steadyPods,omitempty"`

	// LLMServer is set for gpu_demand of a pod that runs a batching server, or of a group with such a pod.
	LLMServer bool `json:"llmServer,omitempty"`
	// Capacity is what gpu_demand has learned of such a pod.
	Capacity *Capacity `json:"capacity,omitempty"`

	// Gateway is set for gpu_demand of a pod or a workload that is behind one.
	Gateway *Gateway `json:"gateway,omitempty"`

	Terms   *Terms   `json:"terms,omitempty"`
	Devices []Device `json:"devices,omitempty"`
	Pods    []Item   `json:"pods,omitempty"`
}

// Loading is the Reason of a Problem that lasts only until the first poll of a signal ends.
const Loading = "Loading"

// Problem is why there is no value.
type Problem struct {
	// Reason is a gpu.Reason, or a fault of the backend or the cluster.
	Reason   string `json:"reason"`
	Cause    string `json:"cause"`
	NextStep string `json:"nextStep"`
	// Backend is set if the fault is not the object's.
	Backend bool `json:"backend,omitempty"`
}

// Device is one GPU, slice or engine.
type Device struct {
	Name    string `json:"name"`
	Dialect string `json:"dialect"`
	Series  string `json:"series"`
	// Raw is the newest reading, and Smoothed the statistic over Samples of them.
	Raw      *float64 `json:"raw,omitempty"`
	Smoothed *float64 `json:"smoothed,omitempty"`
	Samples  int      `json:"samples,omitempty"`
	Problem  *Problem `json:"problem,omitempty"`

	// Capped is set if readings over 100 may have been counted as 100, because their producer overshoots.
	Capped bool `json:"capped,omitempty"`
	// Part is "card", "slice" or "engine".
	Part string `json:"part,omitempty"`
	// Sharing is "sole" or "copy" for the whole device's value, and "share" or "allotment" for the pod's own part.
	Sharing string `json:"sharing,omitempty"`
	// Presence is "reporting", "silent" (filled in by a sum), "ended" or "begun" (left out).
	Presence string `json:"presence,omitempty"`
}

// The values of Terms.Basis.
const (
	FromUtilization = "utilization"
	FromRequests    = "requests"
)

// Terms are the parts of gpu_demand, which add up to it.
type Terms struct {
	// Basis is what Busy was read from: "utilization" or "requests".
	Basis string `json:"basis"`
	// Queue is false if the pod reports none, so that demand is just Busy.
	Queue   bool    `json:"queue"`
	Busy    float64 `json:"busy"`
	Growth  float64 `json:"growth"`
	Backlog float64 `json:"backlog"`
}

// Capacity is what one pod of a batching server can sustain, and how the adapter knows.
type Capacity struct {
	// Batch is the most requests that it can usefully run at once. Limit says what
	// sets that: "capacity", "arguments", "gateway", "queue", "cache", "tpot" or "peak".
	Batch float64 `json:"batch"`
	Limit string  `json:"limit"`
	// Engines is set if the pod has several. Batch and Peak are then for each.
	Engines int `json:"engines,omitempty"`
	// Card is the kind of GPU that it was learned for, if that is known.
	Card string `json:"card,omitempty"`
	// SeenAt is when the queue or the peak behind Batch was seen. Inherited is set if an earlier template showed it.
	SeenAt    time.Time `json:"seenAt,omitzero"`
	Inherited bool      `json:"inherited,omitempty"`
	// MeasuredSince is the time of the oldest measurement of its speed that still counts.
	MeasuredSince time.Time `json:"measuredSince,omitzero"`
	// Peak is the most that a pod was seen to run.
	Peak float64 `json:"peak"`
	// TokensPerSecond is its throughput with that batch. These three are 0 if it has counted no tokens lately.
	TokensPerSecond   float64 `json:"tokensPerSecond,omitempty"`
	TokenSecondsAlone float64 `json:"tokenSecondsAlone,omitempty"`
	TokenSecondsFull  float64 `json:"tokenSecondsFull,omitempty"`
	// Confidence, from 0 to 1, is how much of the slowdown in a batch is measured. The rest is a cautious guess.
	Confidence float64 `json:"confidence"`
	// Pods and Samples count what it was learned from.
	Pods    int `json:"pods"`
	Samples int `json:"samples"`
	// LacksTokenSeries is set if no series counts the pod's tokens. OneStep is set if its requests end with their first token.
	LacksTokenSeries bool `json:"lacksTokenSeries,omitempty"`
	OneStep          bool `json:"oneStep,omitempty"`
	// RequestSeconds is the mean time that its recent requests took, from arrival to the last token. It is 0 if too few have finished.
	RequestSeconds float64 `json:"requestSeconds,omitempty"`
	// TargetIgnored is set if the tpot option has no effect.
	TargetIgnored bool `json:"targetIgnored,omitempty"`
	// Goal is set if the ttft option is given.
	Goal Goal `json:"goal,omitzero"`
}

// Goal is a goal for the first token, and what it leaves of a pod's capacity.
type Goal struct {
	Seconds    float64 `json:"seconds"`
	Percentile float64 `json:"percentile"`
	// SecondsAlone is the mean time to the first token on an idle pod. It is 0 until that has been measured.
	SecondsAlone float64 `json:"secondsAlone,omitempty"`
	// Usable, from 0.5 to 1, is the part of its capacity up to which a pod meets the goal.
	Usable float64 `json:"usable"`
	// AtLimit is set if the goal needs more pods than it may add. Unreachable is set if even an idle pod misses it, so that it is ignored.
	AtLimit     bool `json:"atLimit,omitempty"`
	Unreachable bool `json:"unreachable,omitempty"`
}

package report

// Gateway is the one in front of a workload, and the path of the requests through it.
type Gateway struct {
	// Kind is such as "endpoint-picker". Name is that of the pool or the graph.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Pods names the gateway's Ready pods in the workload's namespace. ReadyPods counts all of them, and ScrapedPods those that were read.
	Pods        []string `json:"pods,omitempty"`
	ReadyPods   int      `json:"readyPods"`
	ScrapedPods int      `json:"scrapedPods"`
	// Arrived, Served and Shed are requests per second, for the whole pool. Held is how many wait in the gateway now.
	Arrived float64 `json:"arrived"`
	Served  float64 `json:"served"`
	Shed    float64 `json:"shed"`
	Held    float64 `json:"held"`
	// Blind is set if it cannot read some of the pods.
	Blind bool `json:"blind,omitempty"`
	// CanWake is set if it counts requests while the workload has no pods, and CanHold if its kind can keep them waiting.
	CanWake bool `json:"canWake,omitempty"`
	CanHold bool `json:"canHold,omitempty"`
	// OtherModels is set if requests came lately for names that the workload's arguments do not give. They do not count.
	OtherModels bool `json:"otherModels,omitempty"`
	// Role is the workload's: "prefill" or "decode". Roles has each one that has a pod in the pool.
	Role  string     `json:"role"`
	Roles []PoolRole `json:"roles,omitempty"`
}

// IsWhollyScraped reports whether no request can pass the gateway unseen.
func (g *Gateway) IsWhollyScraped() bool { return g.ScrapedPods > 0 && g.ScrapedPods == g.ReadyPods }

// PoolRole is what the pods of one role hold together.
type PoolRole struct {
	Role    string  `json:"role"`
	Pods    int     `json:"pods"`
	Running float64 `json:"running"`
	Waiting float64 `json:"waiting"`
}

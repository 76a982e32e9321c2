package gpu

// Reason says why a value was left out. The empty Reason means it was not.
type Reason string

// Reasons that follow from a pod's status.
const (
	NotRunning   Reason = "NotRunning"
	Terminating  Reason = "Terminating"
	NotReady     Reason = "NotReady"
	FailingProbe Reason = "FailingProbe"
	WarmingUp    Reason = "WarmingUp"
	NoGPU        Reason = "NoGPU"
	NoContainer  Reason = "NoContainer"
)

// Reasons that follow from the series, or the lack of them.
const (
	NoSeries       Reason = "NoSeries"
	NoExporter     Reason = "NoExporter"
	NotExported    Reason = "NotExported"
	NotScraped     Reason = "NotScraped"
	Unattributed   Reason = "Unattributed"
	NoProfiling    Reason = "NoProfiling"
	SharedCard     Reason = "SharedCard"
	BlindShares    Reason = "BlindShares"
	OtherNode      Reason = "OtherNode"
	MixedClusters  Reason = "MixedClusters"
	Stale          Reason = "Stale"
	Impossible     Reason = "Impossible"
	ClockSkew      Reason = "ClockSkew"
	TooFewSamples  Reason = "TooFewSamples"
	NoMemoryTotal  Reason = "NoMemoryTotal"
	NoObservations Reason = "NoObservations"
	NoServerSeries Reason = "NoServerSeries"
	HiddenQueue    Reason = "HiddenQueue"
	TooManySeries  Reason = "TooManySeries"
	Stalled        Reason = "Stalled"
	Untimed        Reason = "Untimed"
)

// Reasons that leave one device or engine out of a value, and need no action.
const (
	SeriesEnded Reason = "SeriesEnded"
	SeriesBegan Reason = "SeriesBegan"
)

// Reasons that follow from a gateway.
const (
	NoGateway         Reason = "NoGateway"
	GatewayNotScraped Reason = "GatewayNotScraped"
	GatewayBlind      Reason = "GatewayBlind"
	Starved           Reason = "Starved"
)

// Reasons that concern a group.
const (
	NoPods       Reason = "NoPods"
	TooFewValues Reason = "TooFewValues"
	Settling     Reason = "Settling"
	HiddenPods   Reason = "HiddenPods"
)

// The texts are fixed so that they can name nothing from another namespace.
var advice = map[Reason]struct{ cause, next string }{
	NotRunning:   {"its containers are not running", "check the pod's events with kubectl describe pod"},
	Terminating:  {"it is terminating", "wait for its replacement"},
	NotReady:     {"it is not Ready yet", "wait for it to load, or check its readiness probe"},
	FailingProbe: {"it fails its readiness probe and its GPU is not busy", "check the pod's logs and its readiness probe"},
	WarmingUp:    {"it has just become Ready and has fewer than two readings", "wait for about a minute"},
	NoGPU:        {"it requests no GPU", "if it uses a GPU or a part of one, request that in its limits or with a resource claim"},
	NoContainer:  {"it has no reading for that container", "correct the container option, or remove it"},

	NoSeries:   {"Prometheus has no series for this metric", "check that the exporter runs and is scraped, and that any --prometheus-match selects it; kubectl gpu doctor helps"},
	NoExporter: {"no exporter reports GPUs on its node", "check that Prometheus scrapes an exporter pod on that node; if there is none, check the exporter's node selector and tolerations"},
	NotExported: {
		"the exporter reports its GPU but not this field",
		"add the field to the exporter's list of counters, or scale on another metric",
	},
	NotScraped: {
		"no series of this metric names it",
		"have Prometheus scrape the server's own metrics, with namespace and pod labels; if it does, check that the server exports this one",
	},
	Unattributed: {
		"the GPU series of its node name no workload",
		"if it is dcgm-exporter, set DCGM_EXPORTER_KUBERNETES=true on it and mount the kubelet's pod-resources folder " +
			"(a resource claim also needs KUBERNETES_ENABLE_DRA=true, and a renamed resource NVIDIA_RESOURCE_NAMES); " +
			"if those are set, check that the scrape keeps the labels",
	},
	NoProfiling: {
		"it runs on a MIG slice, whose utilization needs the profiling series",
		"add DCGM_FI_PROF_GR_ENGINE_ACTIVE to the exporter's counters and give the exporter SYS_ADMIN",
	},
	SharedCard: {
		"it shares a GPU that the exporter credits to another pod",
		"set KUBERNETES_VIRTUAL_GPUS=true on the exporter; with HAMi or KAI, have Prometheus scrape their monitor",
	},
	BlindShares: {
		"it reads 0 on a shared GPU, and no other pod's reading explains why that GPU is busy",
		"check that dcgm-exporter has hostPID and a service account token; on HAMi, check its monitor and that the pod has a limit of nvidia.com/gpucores",
	},
	OtherNode: {
		"the series that name it come from another node or an earlier pod",
		"check the exporter on its node; with a shared backend, select this cluster with --prometheus-match",
	},
	MixedClusters: {
		"its series cannot be told from those of another cluster",
		"select this cluster with --prometheus-match",
	},
	Stale:      {"its newest reading is older than --max-sample-age", "check that its exporter is up and scraped, and that the clocks agree"},
	Impossible: {"most of its readings are not numbers or are physically impossible", "restart the exporter on its node and check the driver"},
	ClockSkew:  {"its readings are stamped in the future", "synchronize the clocks of Prometheus and the adapter's node"},
	TooFewSamples: {
		"it has only one reading since its series began or resumed",
		"wait for the next scrape; if this lasts, scrape more often than --max-sample-age",
	},
	NoMemoryTotal: {
		"the exporter reports neither its GPU's total nor its free memory",
		"export DCGM_FI_DEV_FB_FREE, or scale on gpu_memory_used_bytes",
	},
	NoObservations: {"the histogram observed nothing in the window", "if requests wait, check that the server is not stuck; otherwise choose a longer window"},
	NoServerSeries: {
		"no series counts its running requests, and it is taken for an LLM server because of its image, its series, or a capacity or tpot option",
		"turn on the server's own metrics, and have Prometheus scrape them with namespace and pod labels; if it has no such count, scale on a gateway's requests",
	},
	HiddenQueue: {
		"its server keeps waiting requests where no series counts them, so its queue would read 0 under overload",
		"scale on gpu_demand if the server counts its running requests, or else on a gateway's queue",
	},
	TooManySeries: {
		"it exports over 10,000 series of one name, or its namespace over 150,000",
		"drop the label that has so many values; the adapter's log names the series, and it tries again within 10 minutes",
	},
	Stalled: {
		"it holds requests and has made no progress on them",
		"check the server's logs; if it is idle and only its gauges are stuck, one new request resets them",
	},

	Untimed: {
		"its server finishes requests without timing them, as for embeddings, and no exporter reports its GPU",
		"have Prometheus keep the server's time to first token if it has one, or else scrape a GPU exporter",
	},
	NoGateway: {"no known gateway that has this series is in front of it", "check that an InferencePool selects its pods, or define the gateway in the config file"},
	GatewayNotScraped: {
		"its gateway has lately had no Ready pod, or one of them is not scraped, so requests could go unseen",
		"if the gateway has just restarted, wait a minute; otherwise have Prometheus scrape each of its pods, with namespace and pod labels; the endpoint picker wants a bearer token",
	},
	GatewayBlind: {
		"its gateway holds requests back while the pods have room, so more pods would not help",
		"check that the gateway can reach the pods' metrics, and read its log",
	},
	Starved:     {"the other role of its pool is the limit, so its own load looks lower than it is", "wait for the other role to grow, or raise that role's maximum"},
	SeriesEnded: {"its series has ended while its target is still scraped", "do nothing, since it no longer counts"},
	SeriesBegan: {"its series has only just begun", "wait for the next scrape"},

	Settling:     {"its pods have just changed, so a sum could be too low", "wait for about a minute"},
	HiddenPods:   {"the adapter cannot read its scale or the owners of some pods, so a sum could be wrong", "add the kinds that own the GPU pods of this namespace to the chart's rbac.extraResources"},
	NoPods:       {"it has no pods to read", "check the selector; to scale from zero, use gpu_demand with pods=total behind a gateway, or a signal from outside the pods"},
	TooFewValues: {"under half of its pods or GPUs have a value, too few for a sum", "fix those that have none; kubectl gpu explain gives the reason for each"},
}

// Cause completes the sentence "it has no value because".
func (r Reason) Cause() string { return advice[r].cause }

// NextStep says what the reader can do about it.
func (r Reason) NextStep() string { return advice[r].next }

// Expected reports whether the reason is part of a pod's normal life rather than a fault.
func (r Reason) Expected() bool {
	switch r {
	case NotRunning, Terminating, NotReady, WarmingUp, Settling, SeriesEnded, SeriesBegan, Starved:
		return true
	default:
		return false
	}
}

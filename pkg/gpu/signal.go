package gpu

// Signal is a quantity read from exporters, in one unit whatever theirs is.
// A signal from the config file is named after its metric.
type Signal string

// The built-in signals.
const (
	Utilization     Signal = "utilization"
	MemoryUsed      Signal = "memory_used"
	MemoryFree      Signal = "memory_free"
	MemoryReserved  Signal = "memory_reserved"
	MemoryTotal     Signal = "memory_total"
	MemoryFill      Signal = "memory_fill"
	Temperature     Signal = "temperature"
	Power           Signal = "power"
	SMActivity      Signal = "sm_activity"
	TensorActivity  Signal = "tensor_activity"
	MemoryBandwidth Signal = "memory_bandwidth"
	Waiting         Signal = "requests_waiting"
	Running         Signal = "requests_running"
	Finished        Signal = "requests_finished"
	KVCache         Signal = "kv_cache"
	// Tokens counts the tokens generated, and TokenSeconds the time that requests spent on getting them.
	Tokens       Signal = "tokens_generated"
	TokenSeconds Signal = "token_seconds"
	// FirstTokenSeconds counts the time that requests spent before their first token.
	FirstTokenSeconds Signal = "first_token_seconds"
	// PromptTokens counts the tokens read, and Steps the passes through the model.
	PromptTokens Signal = "prompt_tokens"
	Steps        Signal = "steps"
	// Deferred is the part of Waiting that waits for something other than room in the batch.
	Deferred Signal = "requests_deferred"
	// TimeToFirstToken and TimePerToken are histograms, in seconds.
	TimeToFirstToken Signal = "time_to_first_token"
	TimePerToken     Signal = "time_per_token"
)

// Scope says what one series of a signal describes.
type Scope uint8

const (
	// PerDevice is a GPU or a slice of one.
	PerDevice Scope = iota
	// PerCard is a physical GPU; its slices repeat its value.
	PerCard
	// PerPod is a process in a pod, such as an inference engine.
	PerPod
	// PerDeployment is a Deployment, seen from outside its pods.
	PerDeployment
	// PerService is a Service, seen from outside its pods.
	PerService
)

// Hardware reports whether the series come from a GPU exporter.
func (s Scope) Hardware() bool { return s <= PerCard }

// Outside reports whether the series exist while the workload has no pods.
func (s Scope) Outside() bool { return s >= PerDeployment }

// Traits are what holds for a signal whichever exporter reports it.
type Traits struct {
	Scope Scope
	Valid Range
	// Counter signals only grow, and are read as a rate per second.
	Counter bool
	// Histogram signals are the counters of a histogram's buckets.
	Histogram bool
	// Additive signals of a card are the sum of its slices'.
	Additive bool
	// Busy is a level that a card does not reach with no process on it.
	Busy float64
}

// MaxValue bounds every served value: the HPA holds it in milli-units in an
// int64, and a larger one would overflow there without an error.
const MaxValue = 1e15

var (
	percent  = Range{Max: 100}
	memory   = Range{Max: 2 << 40}
	requests = Range{Max: 1e9}
	seconds  = Range{Max: 1e6}

	builtin = map[Signal]Traits{
		Utilization:     {Valid: percent, Busy: 10},
		MemoryUsed:      {Valid: memory, Additive: true, Busy: 1 << 30},
		MemoryFree:      {Valid: memory, Additive: true},
		MemoryReserved:  {Valid: memory, Additive: true},
		MemoryTotal:     {Valid: memory, Additive: true},
		MemoryFill:      {Valid: percent},
		Temperature:     {Scope: PerCard, Valid: Range{Max: 150}},
		Power:           {Scope: PerCard, Valid: Range{Max: 5000}},
		SMActivity:      {Valid: percent},
		TensorActivity:  {Valid: percent},
		MemoryBandwidth: {Valid: percent},
		Waiting:         {Scope: PerPod, Valid: requests},
		Running:         {Scope: PerPod, Valid: requests},
		Finished:        {Scope: PerPod, Valid: requests, Counter: true},
		KVCache:         {Scope: PerPod, Valid: percent},

		Tokens:            {Scope: PerPod, Valid: requests, Counter: true},
		TokenSeconds:      {Scope: PerPod, Valid: requests, Counter: true},
		FirstTokenSeconds: {Scope: PerPod, Valid: requests, Counter: true},
		PromptTokens:      {Scope: PerPod, Valid: requests, Counter: true},
		Steps:             {Scope: PerPod, Valid: requests, Counter: true},
		Deferred:          {Scope: PerPod, Valid: requests},
		TimeToFirstToken:  {Scope: PerPod, Valid: seconds, Counter: true, Histogram: true},
		TimePerToken:      {Scope: PerPod, Valid: seconds, Counter: true, Histogram: true},
	}
)

// Traits returns the traits of a built-in signal.
func (s Signal) Traits() (Traits, bool) {
	traits, ok := builtin[s]
	if !ok {
		traits, ok = ofGateways[s]
	}
	return traits, ok
}

// Signals lists the built-in signals of exporters and servers.
func Signals() []Signal {
	return []Signal{
		Utilization, MemoryUsed, MemoryFree, MemoryReserved, MemoryTotal, MemoryFill, Temperature, Power,
		SMActivity, TensorActivity, MemoryBandwidth, Waiting, Running, Finished, KVCache,
		Tokens, TokenSeconds, TimeToFirstToken, TimePerToken, FirstTokenSeconds, PromptTokens, Steps, Deferred,
	}
}

// Package servermodel simulates one inference server. The lab and the replay both use it.
//
// The server works in steps, as vLLM does. A step gives each running request one token,
// and takes longer the more of them there are. A step that admits requests also reads their prompts.
package servermodel

// Spec describes a model on its hardware. Times are in seconds.
type Spec struct {
	// Alone is the time of a step with one request. Each further request adds PerRequest.
	Alone, PerRequest float64
	// PerPromptToken is the time to read one token of a prompt.
	PerPromptToken float64
	// MaxBatch is the most requests that run at once.
	MaxBatch int
	// CacheTokens is the room in the KV cache, or 0 if that is no limit.
	CacheTokens float64
	// For its first SlowFor seconds, everything takes Slowdown times as long.
	SlowFor, Slowdown float64
}

// Small is a 1.5B model on one T4. It is fitted to the vLLM measurements of
// therealruthvik/llm-autoscaling-signals (CC BY 4.0). The slow start is our own guess.
func Small() Spec {
	return Spec{Alone: 0.0158, PerRequest: 0.00055, PerPromptToken: 0.0001, MaxBatch: 96, CacheTokens: 215_000, SlowFor: 90, Slowdown: 1.3}
}

// Large is Llama-2-70B on eight H100s. It is fitted to the measurements that come
// with Splitwise's simulator (Patel et al., ISCA 2024). The slow start is our own guess.
func Large() Spec {
	return Spec{Alone: 0.0295, PerRequest: 0.000315, PerPromptToken: 0.0001, MaxBatch: 64, CacheTokens: 1_200_000, SlowFor: 90, Slowdown: 1.3}
}

// Plain runs one request at a time. Its tokens are milliseconds of work.
func Plain() Spec { return Spec{Alone: 0.001, MaxBatch: 1} }

// Batches reports whether the server runs several requests at once.
func (s Spec) Batches() bool { return s.MaxBatch > 1 }

// Request is one arrival. Its sizes are in tokens.
type Request struct{ At, Prompt, Output float64 }

func (r Request) tokens() float64 { return r.Prompt + r.Output }

func (s Spec) stepTime(batch float64) float64 { return s.Alone + s.PerRequest*(batch-1) }

// Work is the time that a request takes of a full server. Its inverse is the top rate of such requests.
func (s Spec) Work(r Request) float64 {
	batch := float64(s.MaxBatch)
	if s.CacheTokens > 0 {
		batch = max(1, min(batch, s.CacheTokens/r.tokens()))
	}
	return r.Prompt*s.PerPromptToken + r.Output*s.stepTime(batch)/batch
}

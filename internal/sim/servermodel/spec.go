// Package servermodel simulates one inference server. The lab, the replay and the promise test use it.
//
// The server works in steps, as vLLM does. A step gives each running request one token, and takes longer
// the more of them there are, and the longer their contexts. It also reads prompts, up to a budget.
// Nothing outside a step sees into it: requests are taken in before it, and gauges and counters are set after it.
package servermodel

import "math"

// promptBudget is how many prompt tokens one step reads. A prompt that does not fit is cut, and goes on in the next step.
const promptBudget = 8192

// Spec describes a model on its hardware. Times are in seconds.
type Spec struct {
	// Alone is the time of a step with one request. Each further request adds PerRequest.
	Alone, PerRequest float64
	// Each request beyond a batch of Knee adds PastKnee too, since arithmetic then outlasts the reading of weights.
	Knee, PastKnee float64
	// PerPromptToken is the time to read one token of a prompt.
	PerPromptToken float64
	// PerContextToken is what a step takes for each token that a generating request looks back on.
	PerContextToken float64
	// Drafted is how many more tokens a step gives each request, on average, by speculative decoding.
	// They are one observation of the time between tokens.
	Drafted float64
	// MaxBatch is the most requests that run at once.
	MaxBatch int
	// CacheTokens is the room in the KV cache, or 0 if that is no limit.
	CacheTokens float64
	// For its first SlowFor seconds, everything takes Slowdown times as long.
	SlowFor, Slowdown float64
}

// Small is a 1.5B model on one T4. It is fitted to the vLLM measurements of therealruthvik/llm-autoscaling-signals
// (CC BY 4.0). A token of context is 28 kB, read at 320 GB/s. The slow start is our own guess.
func Small() Spec {
	return Spec{
		Alone: 0.0158, PerRequest: 0.000526, PerPromptToken: 0.0001, PerContextToken: 0.09e-6,
		MaxBatch: 96, CacheTokens: 215_000, SlowFor: 90, Slowdown: 1.3,
	}
}

// Large is Llama-2-70B on eight H100s. It is fitted to the measurements that come with Splitwise's simulator
// (Patel et al., ISCA 2024). The cost of context is half of theirs on four H100s. The slow start is our own guess.
func Large() Spec {
	return Spec{
		Alone: 0.0297, PerRequest: 0.000265, Knee: 32, PastKnee: 0.000055, PerPromptToken: 0.0001, PerContextToken: 0.05e-6,
		MaxBatch: 64, CacheTokens: 1_200_000, SlowFor: 90, Slowdown: 1.3,
	}
}

// Plain runs one request at a time. Its tokens are milliseconds of work.
func Plain() Spec { return Spec{Alone: 0.001, MaxBatch: 1} }

// Batches reports whether the server runs several requests at once.
func (s Spec) Batches() bool { return s.MaxBatch > 1 }

// Faster returns a server that does everything so many times as fast.
func (s Spec) Faster(times float64) Spec {
	for _, seconds := range []*float64{&s.Alone, &s.PerRequest, &s.PastKnee, &s.PerPromptToken, &s.PerContextToken, &s.SlowFor} {
		*seconds /= times
	}
	return s
}

// Request is one arrival. Its sizes are in tokens. With an Output of 1, it ends when its prompt has been read.
type Request struct {
	At, Prompt, Output float64
	// Shared is how much of the prompt is a text that leads all prompts. A server reads that once, and stores it once.
	Shared float64
	// Held is how long it has waited in a gateway before At. The server does not know that.
	Held float64
}

// Sent is when the client sent the request.
func (r Request) Sent() float64 { return r.At - r.Held }

// ownTokens is the room that the request needs in the cache. It gets all of it at once, so none is ever preempted.
func (r Request) ownTokens() float64 { return r.Prompt - r.Shared + r.Output }

// meanContext is what the request looks back on, halfway through its answer.
func (r Request) meanContext() float64 { return r.Prompt + r.Output/2 }

// laterSteps are those that a request needs after its first token.
func (s *Spec) laterSteps(r Request) float64 {
	if r.Output < 2 {
		return 0
	}
	return math.Ceil((math.Floor(r.Output) - 1) / (1 + s.Drafted))
}

// stepTime is for a step with so many requests, tokens of prompts, and tokens of context.
func (s *Spec) stepTime(batch, prompts, context float64) float64 {
	requests := s.PerRequest*(batch-1) + s.PastKnee*max(0, batch-s.Knee)
	return s.Alone + requests + s.PerPromptToken*prompts + s.PerContextToken*context
}

// Work is the time that a request takes of a full server. Its inverse is the top rate of such requests.
func (s Spec) Work(r Request) float64 {
	room := float64(s.MaxBatch)
	if s.CacheTokens > 0 {
		room = max(1, min(room, math.Floor((s.CacheTokens-r.Shared)/r.ownTokens())))
	}
	prompt := r.Prompt - r.Shared
	laterSteps := s.laterSteps(r)
	stepsInBatch := max(1, math.Ceil(prompt/promptBudget)) + laterSteps

	// A full server has run out of room, or of its budget for prompts.
	stepsEach := max(stepsInBatch/room, prompt/promptBudget)
	return stepsEach * s.stepTime(stepsInBatch/stepsEach, prompt/stepsEach, laterSteps*r.meanContext()/stepsEach)
}

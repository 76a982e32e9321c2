package promise

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// llmCase is an LLM server, its requests, and the settings around it.
type llmCase struct {
	seed uint64
	kind string
	spec servermodel.Spec
	// mean is the mean request.
	mean   servermodel.Request
	target float64
	// statesLimit puts the batch limit in the pods' arguments.
	statesLimit bool
	// picksEmptiest sends each request to the pod that holds the fewest, as an LLM-aware router does. Without it, a Service picks one at random.
	picksEmptiest bool
	// goal is the option ttft, or 0.
	goal time.Duration
	// pickers is how many replicas of an endpoint picker are in front, and flowControl lets them hold requests.
	pickers       int
	flowControl   bool
	scrapeSeconds int
	// The world begins at shift after midnight, and has served for so many seconds when the adapter starts.
	shift        time.Duration
	secondsAlone int
}

// kinds are those of request. Each case varies the sizes by up to a factor of two.
var kinds = []struct {
	name    string
	mean    servermodel.Request
	drafted float64
}{
	{name: "chat", mean: servermodel.Request{Prompt: 1000, Output: 200}},
	{name: "one token", mean: servermodel.Request{Prompt: 2000, Output: 1}},
	{name: "embeddings", mean: servermodel.Request{Prompt: 400, Output: 1}},
	{name: "short answers", mean: servermodel.Request{Prompt: 4000, Output: 20}},
	{name: "long contexts", mean: servermodel.Request{Prompt: 6000, Output: 400}},
	{name: "a shared prefix", mean: servermodel.Request{Prompt: 4000, Shared: 3000, Output: 100}},
	{name: "speculative decoding", mean: servermodel.Request{Prompt: 1000, Output: 300}, drafted: 1.5},
}

// caseOf takes the kinds in turn, first with the limit stated and then without.
func caseOf(seed uint64) llmCase {
	random := rand.New(rand.NewPCG(seed, 4))
	kind := kinds[int(seed)%len(kinds)]
	c := llmCase{
		seed:          seed,
		kind:          kind.name,
		spec:          []servermodel.Spec{servermodel.Small(), servermodel.Large()}[random.IntN(2)],
		mean:          kind.mean,
		target:        float64(40 + random.IntN(51)),
		statesLimit:   int(seed)/len(kinds)%2 == 0,
		picksEmptiest: random.IntN(2) == 0,
		scrapeSeconds: scrapeSeconds,
		secondsAlone:  15 * minute,
	}
	c.spec.Drafted = kind.drafted
	factor := func() float64 { return math.Pow(2, 2*random.Float64()-1) }
	prompts := factor()
	c.mean.Prompt = math.Round(c.mean.Prompt * prompts)
	c.mean.Shared = math.Round(c.mean.Shared * prompts)
	if c.mean.Output > 1 {
		c.mean.Output = math.Round(c.mean.Output * factor())
	}
	if seed%3 == 1 {
		seconds := goals[int(seed/3)%len(goals)] * c.firstStep()
		c.goal = time.Duration(seconds * float64(time.Second)).Round(time.Millisecond)
	}
	return c
}

// goals are multiples of an idle pod's time to the first token, from unreachable through tight to easy. Every third case has one.
var goals = []float64{0.5, 2, 4, 8, 100}

func (c llmCase) String() string {
	return fmt.Sprintf("%s (%g in, %g out), batch %d, stated %t, emptiest %t, target %g, goal %s, pickers %d, flow control %t",
		c.kind, c.mean.Prompt, c.mean.Output, c.spec.MaxBatch, c.statesLimit, c.picksEmptiest, c.target, c.goal, c.pickers, c.flowControl)
}

// isMostlyPrompts reports whether reading the prompts is over three quarters of the work.
func (c llmCase) isMostlyPrompts() bool {
	return (c.mean.Prompt-c.mean.Shared)*c.spec.PerPromptToken > 0.75*c.spec.Work(c.mean)
}

// guessesForGoal reports whether a goal rests on a guessed limit. docs/capacity.md says how the value then errs.
func (c llmCase) guessesForGoal() bool { return c.goal > 0 && !c.statesLimit }

// firstStep is the step in which an idle pod reads a mean prompt.
func (c llmCase) firstStep() float64 { return c.spec.Alone + c.mean.Prompt*c.spec.PerPromptToken }

// request has log-normal sizes around the mean.
func (c llmCase) request(at float64, random *rand.Rand) servermodel.Request {
	const spread = 0.5
	around := func(mean float64) float64 {
		return math.Round(mean * math.Exp(spread*random.NormFloat64()-spread*spread/2))
	}
	r := c.mean
	r.At = at
	r.Prompt = r.Shared + around(r.Prompt-r.Shared)
	r.Output = 1 + around(r.Output-1)
	return r
}

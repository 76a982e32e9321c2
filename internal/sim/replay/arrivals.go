package replay

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
)

const (
	// meanWork is the size of a plain server's request, in pod-seconds, where a trace gives only the load.
	meanWork = 2
	// An LLM's request then has the mean sizes, in tokens, of the chat service in Microsoft's Azure Public Dataset.
	meanPrompt, meanOutput = 1155, 211
)

// arrivals turns a trace into requests for one kind of server, second by second. The same seed gives the same ones.
type arrivals struct {
	spec  servermodel.Spec
	drift Drift
	// driftStart is in seconds.
	driftStart float64
	random     *rand.Rand
	load       []float64
	isEven     bool
	// listed are the trace's own requests that have not arrived yet. It is nil if it has none.
	listed []trace.Request
	// copies is how often each of those arrives at an LLM server, on average, to make up the trace's load.
	copies float64
	buffer []servermodel.Request
}

func newArrivals(t *trace.Trace, terms Terms, seed uint64) *arrivals {
	a := &arrivals{spec: terms.Server, drift: terms.Drift, driftStart: terms.WarmUp.Seconds(), random: rand.New(rand.NewPCG(seed, 1)), load: t.Load, listed: t.Requests}
	a.isEven = terms.flowsEvenly()
	var wanted, once float64
	for _, r := range t.Requests {
		wanted += r.Work
		once += a.spec.Work(tokensOf(r))
	}
	a.copies = wanted / once
	return a
}

func tokensOf(r trace.Request) servermodel.Request {
	return servermodel.Request{At: r.At, Prompt: r.Prompt, Output: max(1, r.Output)}
}

func (a *arrivals) plain(at, work float64) servermodel.Request {
	return servermodel.Request{At: at, Output: max(1, work/a.spec.Alone)}
}

// in returns the requests of one second, in order. Call it for each second in turn. The next call reuses the result.
func (a *arrivals) in(second int) []servermodel.Request {
	a.buffer = a.buffer[:0]
	switch {
	case a.listed != nil:
		a.playListed(second)
	case a.isEven:
		a.flow(second)
	default:
		a.draw(second)
	}
	return a.buffer
}

func (a *arrivals) playListed(second int) {
	for len(a.listed) > 0 && int(a.listed[0].At) == second {
		a.play(a.listed[0])
		a.listed = a.listed[1:]
	}
	slices.SortFunc(a.buffer, func(a, b servermodel.Request) int { return cmp.Compare(a.At, b.At) })
}

// play scales a plain server's load by the size of its requests, and an LLM server's by their number.
func (a *arrivals) play(listed trace.Request) {
	if !a.spec.Batches() {
		a.buffer = append(a.buffer, a.plain(listed.At, listed.Work))
		return
	}
	for range int(a.copies + a.random.Float64()) {
		r := tokensOf(listed)
		r.At = math.Floor(listed.At) + a.random.Float64()
		a.buffer = append(a.buffer, a.drift.apply(r, a.driftStart))
	}
}

// flow plays many small requests as equal bundles of up to a pod-second, so that their number costs no time.
func (a *arrivals) flow(second int) {
	bundles := math.Ceil(a.load[second])
	for n := 0.0; n < bundles; n++ {
		a.buffer = append(a.buffer, a.plain(float64(second)+n/bundles, a.load[second]/bundles))
	}
}

// draw makes random arrivals of random sizes.
func (a *arrivals) draw(second int) {
	work := float64(meanWork)
	if a.spec.Batches() {
		work = a.spec.Work(servermodel.Request{Prompt: meanPrompt, Output: meanOutput})
	}
	gap := func() float64 { return a.random.ExpFloat64() * work / a.load[second] }
	for offset := gap(); offset < 1; offset += gap() {
		a.buffer = append(a.buffer, a.drawRequest(float64(second)+offset))
	}
}

func (a *arrivals) drawRequest(at float64) servermodel.Request {
	if !a.spec.Batches() {
		return a.plain(at, meanWork*a.random.ExpFloat64())
	}
	r := servermodel.Request{At: at, Prompt: meanPrompt * a.random.ExpFloat64(), Output: max(1, meanOutput*a.random.ExpFloat64())}
	return a.drift.apply(r, a.driftStart)
}

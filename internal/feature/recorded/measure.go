package recorded

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const (
	// A lesson spans many steps, since only a load that changes shows how a batch slows a pod. A reading needs few.
	lessonSteps, readingSteps = 240, 6
	// Where nothing shows a server's batch limit, it is taken to lie between a small setting and vLLM's usual default.
	smallBatch, largeBatch = 32, 256
	// wellMeasured is the confidence from which a pod's speed counts as known.
	wellMeasured = 0.9
	// fullPod is the part of a pod's time from which it may have turned work away.
	fullPod = 0.97

	runningMetric = "inference_requests_running"
)

// meter reads the pods of each step.
type meter struct {
	past     *Past
	workload Workload
	memory   *offered.Memory
	// cards are the most that each pod has reported. A card that falls silent is still held.
	cards map[gpu.Ref]int
	// timesTokens is set if the server counts the seconds of its tokens. A gauge alone is too coarse to be sure of its speed.
	timesTokens bool
	// These count the readings that are only bounded.
	withUnknownBatch, withUnknownSpeed int
}

// measure fills in the past. It learns from the whole record first, so that early steps gain from what later ones show.
func measure(ctx context.Context, r *record, workload Workload, past *Past) error {
	m := &meter{past: past, workload: workload, memory: offered.NewMemory(), cards: map[gpu.Ref]int{}}
	m.timesTokens = slices.ContainsFunc(r.sources, func(s recordedSource) bool { return s.Signal == gpu.TokenSeconds })
	teacher := newPlayer(r, workload, lessonSteps)
	for step := range past.Steps {
		view := teacher.play(step)
		if isDue := (len(past.Steps)-1-step)%(lessonSteps/8) == 0; isDue {
			m.learn(m.aggregator(view), teacher.running)
		}
	}
	reader := newPlayer(r, workload, readingSteps)
	for step := range past.Steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		view := reader.play(step)
		past.Steps[step] = m.readStep(m.aggregator(view), reader, step)
	}
	past.GPUsPerPod = max(past.GPUsPerPod, int(reader.pods[0].Devices))
	past.HasSmallRequests = min(past.workByRate(r), past.workByJitter()) < smallRequest
	past.WhyRange = m.whyRange()
	return nil
}

func (m *meter) aggregator(view attribution.View) *rollup.Aggregator {
	return &rollup.Aggregator{View: view, Offered: offered.Reader{Memory: m.memory}}
}

// learn reads the pods, which leaves what they show in the memory.
func (m *meter) learn(a *rollup.Aggregator, pods []*cluster.Pod) {
	for _, pod := range pods {
		m.readDemand(a, pod)
	}
}

// readDemand gives the batch limit only to an LLM server, since the option would make any pod pass for one.
func (m *meter) readDemand(a *rollup.Aggregator, pod *cluster.Pod) rollup.Reading {
	if m.workload.MaxBatch > 0 && a.RunsLLM(pod) {
		return read(a, pod, gpu.DemandMetric, float64(m.workload.MaxBatch))
	}
	return read(a, pod, gpu.DemandMetric, 0)
}

func read(a *rollup.Aggregator, pod *cluster.Pod, name string, batch float64) rollup.Reading {
	metric, _ := gpu.LookupMetric(name)
	query := rollup.NewQuery(metric, a.Rules)
	query.Capacity = batch
	return a.Pod(pod, query)
}

// readStep lets the pods that have a value stand in for the others.
func (m *meter) readStep(a *rollup.Aggregator, p *player, step int) Step {
	var s Step
	var measuredPods float64
	mostCards := 0
	for _, pod := range p.running {
		presence, _ := p.record.presence[pod.Ref].at(step)
		s.Pods += presence
		m.past.IsLLM = m.past.IsLLM || a.RunsLLM(pod)
		if devices := read(a, pod, gpu.CountMetric, 0); devices.Omitted == "" {
			m.cards[pod.Ref] = max(m.cards[pod.Ref], int(devices.Value))
		}
		mostCards = max(mostCards, m.cards[pod.Ref])
		if load, isKnown := m.readPod(a, pod); isKnown {
			measuredPods += presence
			s.Load.Low += presence * load.Low
			s.Load.High += presence * load.High
		}
	}
	if mostCards > 0 {
		m.past.GPUsPerPod = mostCards
	}
	if measuredPods == 0 {
		s.Load.High, s.IsUnknown = s.Pods, s.Pods > 0
		return s
	}
	s.Load.Low *= s.Pods / measuredPods
	s.Load.High *= s.Pods / measuredPods
	s.IsSaturated = s.Load.Low >= fullPod*s.Pods
	return s
}

func (m *meter) readPod(a *rollup.Aggregator, pod *cluster.Pod) (load Range, isKnown bool) {
	cautious := m.readDemand(a, pod)
	if cautious.Omitted != "" {
		return load, false
	}
	if cautious.Capacity == nil {
		return Range{m.loadOf(cautious), m.loadOf(cautious)}, true
	}

	hopeful := cautious
	// A live adapter guesses from the largest batch so far, and learns more as the HPA removes pods. A record cannot try that.
	if guess := cautious.Capacity; guess.Limit == demand.ByPeak {
		engines := float64(guess.Engines)
		cautious = read(a, pod, gpu.DemandMetric, engines*max(smallBatch, min(guess.Batch, 2*guess.Peak)))
		hopeful = read(a, pod, gpu.DemandMetric, engines*max(largeBatch, 2*guess.Peak))
		if cautious.Capacity.Batch < hopeful.Capacity.Batch {
			m.withUnknownBatch++
		}
	}
	m.past.Batch = Range{batchOf(cautious), batchOf(hopeful)}
	load = Range{m.loadOf(hopeful), m.loadOf(cautious)}

	// At best a batch does not slow a pod at all, and the load is just the part of the batch that is in use.
	running := read(a, pod, runningMetric, 0)
	sure := 0.0
	if m.timesTokens {
		sure = hopeful.Capacity.Confidence
	}
	if sure < wellMeasured && running.Omitted == "" && running.Value > 0 && load.Low < fullPod {
		m.withUnknownSpeed++
		load.Low = sure*load.Low + (1-sure)*min(load.Low, running.Value/batchOf(hopeful))
	}
	load.Low = min(load.Low, load.High)
	return load, true
}

func batchOf(r rollup.Reading) float64 {
	return math.Round(r.Capacity.Batch * float64(r.Capacity.Engines))
}

// loadOf leaves out the backlog, which was counted when it came. A queue grew more slowly than on the player's clock.
func (m *meter) loadOf(r rollup.Reading) float64 {
	growth := r.Terms.Growth * tick.Seconds() / m.past.Step.Seconds()
	return max(0, r.Terms.Busy+growth) / 100
}

func (m *meter) whyRange() string {
	var reasons []string
	if m.withUnknownBatch > 0 {
		const reason = "Neither the pods' arguments nor a queue show how many requests a pod can run at once, so that is taken to be from %g to %g."
		reasons = append(reasons, fmt.Sprintf(reason, m.past.Batch.Low, m.past.Batch.High))
	}
	if m.withUnknownSpeed > 0 {
		reasons = append(reasons, "The server's counters do not show well how much a larger batch slows a pod.")
	}
	unknown := 0
	for _, step := range m.past.Steps {
		if step.IsUnknown {
			unknown++
		}
	}
	if unknown > 0 {
		reasons = append(reasons, fmt.Sprintf("In %d of %d steps the pods had no value, so they may have been idle or full.", unknown, len(m.past.Steps)))
	}
	return strings.Join(reasons, " ")
}

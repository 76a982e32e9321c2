package replay

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/recorded"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
)

// notable is the share of the time, or of the cost, from which a bound belongs in the headline.
const notable = 0.05

// overload is a past in which the pods were often full.
type overload struct {
	// Percent is the part of the recorded time in which they were.
	Percent float64 `json:"percent"`
	// HeldAt is the present autoscaler's maximum, if the workload was at it for most of that time.
	HeldAt int `json:"heldAt,omitempty"`
	// NeededMax is the least that the peak needs. It is 0 if the recommendation allows so many.
	NeededMax int `json:"neededMax,omitempty"`
}

// lowerMinimum is the recommendation with only as many pods as the trough needs. Its saving is against what happened.
type lowerMinimum struct {
	From          int             `json:"from"`
	To            int             `json:"to"`
	SavedGPUHours recorded.Range  `json:"savedGPUHours"`
	Saved         *recorded.Range `json:"saved,omitempty"`
}

// shareOf is the part of the recorded time of which something is true.
func (p *past) shareOf(isTrue func(recorded.Step) bool) float64 {
	return p.mean(func(s recorded.Step) float64 {
		if isTrue(s) {
			return 1
		}
		return 0
	})
}

func isFull(s recorded.Step) bool { return s.IsSaturated }

func (o *options) overloadOf(p *past) *overload {
	full := p.shareOf(isFull)
	if full < notable {
		return nil
	}
	found := &overload{Percent: 100 * full}
	if o.present.exists() {
		_, most := o.present.bounds()
		isHeld := func(s recorded.Step) bool { return isFull(s) && int(math.Round(s.Pods)) == most }
		if p.shareOf(isHeld) > full/2 {
			found.HeldAt = most
		}
	}
	if needed := p.podsAtPeak(lowLoad); needed > o.terms.Max {
		found.NeededMax = needed
	}
	return found
}

// tryLowerMinimum returns nil if that saves little, or makes too much work late.
func (o *options) tryLowerMinimum(scenarios []*replay.Scenario, best replay.Result, c *comparison) *lowerMinimum {
	trough := slices.Min(c.past.outsideGaps(c.past.each(highLoad)))
	needed := max(1, int(math.Ceil(trough/hpa.UsualLoad)))
	if needed >= o.terms.Min {
		return nil
	}
	var results []replay.Result
	for _, scenario := range scenarios {
		lowered := *scenario
		lowered.Min = needed
		results = append(results, lowered.Run(best.Policy))
	}
	lowered := o.runOf(c.past, results)
	savesLittle := lowered.GPUHours.Low > (1-notable)*c.Ours.GPUHours.Low
	if savesLittle || results[0].Late > max(best.Late, o.maxLate/100) {
		return nil
	}
	saved := c.savedBy(lowered)
	return &lowerMinimum{From: o.terms.Min, To: needed, SavedGPUHours: saved, Saved: o.costOf(saved)}
}

func (o *options) notesOn(p *past) (notes []string) {
	size := fmt.Sprintf("%d to %d pods", o.terms.Min, o.terms.Max)
	if o.terms.Min == o.terms.Max {
		size = show.Count(o.terms.Max, "pod")
	}
	notes = append(notes, fmt.Sprintf("It keeps %s, %s.", size, o.originOfBounds()))
	if needed := p.podsAtPeak(lowLoad); needed > o.terms.Max {
		notes = append(notes, fmt.Sprintf("That is too few for the peak, which needs %d pods: try --max=%[1]d.", needed))
	}
	if o.present.scaled != nil {
		notes = append(notes, fmt.Sprintf("Delete %s first, or the two will fight.", o.present))
	}
	return notes
}

func (o *options) originOfBounds() string {
	const rule = ": that is twice the most that ran or were needed"
	switch {
	case o.flags.Changed("min") || o.flags.Changed("max"):
		return "with your flags"
	case o.present.exists():
		return "as in " + o.present.String()
	case o.readAutoscalers:
		return "since no autoscaler was found" + rule
	default:
		return "since the cluster's autoscalers could not be read" + rule
	}
}

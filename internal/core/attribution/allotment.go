package attribution

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// relativeToLimit turns percent of the card into percent of what the pod may use. A pod that is held to 30 and reads 30 is full.
// A sample may pass 100, because the limit holds only on average.
func relativeToLimit(samples []gpu.Sample, pod *cluster.Pod) []gpu.Sample {
	if pod.CardPercent == 0 {
		return samples
	}
	samples = slices.Clone(samples)
	for i := range samples {
		samples[i].Value = 100 * samples[i].Value / float64(pod.CardPercent)
	}
	return samples
}

// cardOfAllotment returns what is needed to tell a false 0, or nil if no source reports the card itself.
// HAMi may never measure a container that has no core limit. For such a pod, the card's work that the other pods do not explain counts.
func (v *View) cardOfAllotment(t *Track, pod *cluster.Pod) *Card {
	total := v.wholeCard(t)
	if total == nil {
		return nil
	}
	_, sharers := v.seriesOfDevice(t, nil)
	card := &Card{Total: total, LastActive: lastActive(sharers), BusyFrom: t.Source.Busy}
	if pod.CardPercent > 0 {
		return card
	}
	var own []*samples.Series
	card.Total = slices.Clone(total)
	for _, s := range sharers {
		if sameOwner(s, t.strands[0].Series) {
			own = append(own, s)
			continue
		}
		theirs := s.Samples.Unpack()
		for i := range card.Total {
			card.Total[i].Value -= window.Nearest(theirs, card.Total[i].At).Value
		}
	}
	card.LastActive = lastActive(own)
	return card
}

// wholeCard returns the samples of a track's card from the first source that has them, or nil.
func (v *View) wholeCard(t *Track) []gpu.Sample {
	origin := t.origin()
	for _, h := range v.Snapshot[t.Source.Signal] {
		if h.Source().Sharing == dialect.Shares {
			continue
		}
		for s := range samples.ByCard(h, samples.CardKey(&origin)) {
			if s.Samples.Len() > 0 && v.Fresh(s.Seen) {
				return s.Samples.Unpack()
			}
		}
	}
	return nil
}

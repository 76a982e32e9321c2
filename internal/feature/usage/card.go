package usage

import (
	"regexp"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// An epoch is a run of instants at which a card has the same series. Within it nothing comes or
// goes, so package attribution can say whose samples they are, as it does for the served values.
type epoch struct {
	// first and end are points. end is the first that is not in it.
	first, end int
	series     []*series
}

// epochsOf splits the request's instants, and the one beyond them.
func (f *fetcher) epochsOf(card []*series, ended endings) []epoch {
	bounds := []int{0, f.Points, f.Points + 1}
	for _, s := range card {
		bounds = append(bounds, ended.changes(s.origin.Owner.Ref)...)
		bounds = append(bounds, ended.changes(s.origin.Target.Ref)...)
		next := -1
		for _, sample := range s.samples {
			point := f.pointOf(sample.At)
			if point != next {
				bounds = append(bounds, max(0, next), point)
			}
			next = point + 1
		}
		bounds = append(bounds, max(0, next))
	}
	slices.Sort(bounds)
	bounds = slices.Compact(bounds)

	epochs := make([]epoch, len(bounds)-1)
	for i := range epochs {
		epochs[i] = epoch{first: bounds[i], end: bounds[i+1]}
		at := gpu.At(f.instant(bounds[i]))
		for _, s := range card {
			if len(s.samples) > 0 && window.Nearest(s.samples, at).At == at {
				epochs[i].series = append(epochs[i].series, s)
			}
		}
	}
	return epochs
}

// keepAllSamples makes every sample of an epoch count, and none stale.
var keepAllSamples = timing.Rules{MaxWindow: MaxSince, MaxSampleAge: MaxSince}

// viewOf presents an epoch as if it were the present.
func (f *fetcher) viewOf(e epoch, pods holders) *attribution.View {
	from, now := gpu.At(f.instant(e.first)), gpu.At(f.instant(e.end-1))
	var histories []*samples.History
	for id, s := range e.series {
		if len(histories) == 0 || histories[len(histories)-1].Source() != s.source {
			histories = append(histories, samples.New(s.source))
		}
		samples := window.Before(window.Since(s.samples, from), now+1)
		// Attribution trusts no series with a single sample, so the first is given twice.
		samples = append([]gpu.Sample{{At: from - 1, Value: samples[0].Value}}, samples...)
		update := histories[len(histories)-1].Update(keepAllSamples)
		update.Add(uint64(id), func() gpu.Labels { return s.labels }, samples, now)
		histories[len(histories)-1], _ = update.Finish(now)
	}
	return &attribution.View{Snapshot: samples.Snapshot{gpu.Utilization: histories}, Cluster: pods, Rules: keepAllSamples, Now: now}
}

// holders are the pods that an epoch's series name. They stand in for the cluster of that time.
type holders map[gpu.Ref]*cluster.Pod

func (h holders) Pod(ref gpu.Ref) *cluster.Pod { return h[ref] }
func (holders) PodsOn(string) []*cluster.Pod   { return nil }
func (holders) HasNode(string) bool            { return false }

// monitorName matches the pods whose name a free GPU's series may carry.
var monitorName = regexp.MustCompile(`dcgm|exporter|device-plugin|collector|xpum|neuron-monitor`)

func holdersOf(e epoch, mirror *cluster.Mirror, ended endings) holders {
	found := holders{}
	consider := func(ref gpu.Ref, origin gpu.Origin) bool {
		mayHold := origin.Assigned || !monitorName.MatchString(ref.Name)
		if live := mirror.Pod(ref); live != nil && !origin.Assigned {
			mayHold = live.HoldsDevice
		}
		if mayHold && ref.Name != "" && !ended.has(ref, e.first) {
			found[ref] = &cluster.Pod{Ref: ref, UID: origin.PodUID, HoldsDevice: true, RandomName: true}
		}
		return mayHold
	}
	for _, s := range e.series {
		if !consider(s.origin.Owner.Ref, s.origin) && s.origin.Tentative {
			consider(s.origin.Target.Ref, s.origin)
		}
	}
	return found
}

// claim is one pod's part of one device in an epoch.
type claim struct {
	pod   gpu.Ref
	track attribution.Track
	// held is in GPUs, and perPercent is the GPUs in use for each percent that the track reads.
	held, perPercent float64
}

// claimsOn splits each device evenly among the pods on it.
func (f *fetcher) claimsOn(e epoch, pods holders) []claim {
	view := f.viewOf(e, pods)
	var claims []claim
	sharers := map[string]int{}
	for ref, pod := range pods {
		for _, track := range view.Pod(attribution.PodScope{Pod: pod}, gpu.Utilization).Tracks {
			if rollup.IsFalseZero(&track, MaxSince) {
				track.Silence(gpu.BlindShares)
			}
			claims = append(claims, claim{pod: ref, track: track})
			sharers[track.Device.Slice]++
		}
	}
	for i := range claims {
		c := &claims[i]
		size := sizeOf(&c.track, e)
		c.held = size / float64(sharers[c.track.Device.Slice])
		c.perPercent = c.held / 100
		if c.track.Sharing == attribution.Share || c.track.Source.OfWholeCard {
			c.perPercent = size / 100 // the reading is the pod's own part of the whole device
		}
	}
	return claims
}

var migProfile = regexp.MustCompile(`([1-7])g\.[0-9]+gb`)

// hasFourUnits matches the cards that are not made of seven.
var hasFourUnits = regexp.MustCompile(`A30|RTX PRO 6000`)

// sizeOf is a device's part of its card. A 2g.20gb slice is 2/7. One without a profile is taken to be like the others.
func sizeOf(t *attribution.Track, e epoch) float64 {
	if t.Part != attribution.Slice {
		return 1
	}
	if profile := migProfile.FindStringSubmatch(t.Model()); profile != nil {
		units := float64(profile[1][0] - '0')
		if hasFourUnits.MatchString(t.Model()) {
			return units / 4
		}
		return units / 7
	}
	names := map[string]bool{}
	for _, s := range e.series {
		if slice := s.origin.Device.Slice; slice != "" {
			names[slice] = true
		}
	}
	return 1 / float64(len(names))
}

package gateway

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// replica is one pod of a gateway that is scraped.
type replica struct {
	*Front
	view *attribution.View
	pod  *cluster.Pod
	// scrapes are the samples of its witness since it started, and job is the scrape that has them.
	scrapes []gpu.Sample
	job     string
	until   gpu.Time
}

// replicas returns the pods whose witness is fresh at a time, or now if that is 0.
func (f *Front) replicas(view *attribution.View, until gpu.Time) []replica {
	if f.isUnreadable {
		return nil
	}
	until = cmp.Or(until, math.MaxInt64)
	var scraped []replica
	for _, pod := range f.Pods {
		r := replica{Front: f, view: view, pod: pod, until: until}
		if r.findWitness() {
			scraped = append(scraped, r)
		}
	}
	return scraped
}

// findWitness takes the first job by name if there are several, so that nothing counts twice.
func (r *replica) findWitness() (isFresh bool) {
	for _, signal := range Signals() {
		for _, h := range r.view.Snapshot[signal] {
			if samples.IsFlooding(h, r.pod.Ref) {
				return false
			}
		}
	}
	for _, h := range r.histories(gpu.GatewayWitness) {
		for s := range samples.ByOwner(h, r.pod.Ref) {
			scrapes, job := r.samplesOf(h, s), s.Origin().Job
			isCurrent := len(scrapes) > 0 && min(r.view.Now, r.until).Sub(window.Newest(scrapes).At) <= r.view.Rules.MaxSampleAge
			if isCurrent && !s.Skewed && (r.scrapes == nil || job < r.job) {
				r.scrapes, r.job = scrapes, job
			}
		}
	}
	return r.scrapes != nil
}

func (r *replica) histories(signal gpu.Signal) []*samples.History {
	return slices.DeleteFunc(slices.Clone(r.view.Snapshot[signal]), func(h *samples.History) bool { return h.Source().Dialect != r.Kind.Name })
}

// samplesOf leaves out those of an earlier run of the pod, and of a pod of that name in another cluster.
func (r *replica) samplesOf(h *samples.History, s *samples.Series) []gpu.Sample {
	if !r.view.IsOfPod(h, s, r.pod) {
		return nil
	}
	return window.Before(window.Since(s.Samples, r.pod.Started), r.until)
}

// part is one of the series that add up to a replica's count.
type part struct {
	samples []gpu.Sample
	bucket  float64
	// isOfOtherModel is set for a name that the workload does not answer to.
	isOfOtherModel bool
}

// parts returns the workload's series of a signal, from the first name that has any. A newer picker writes each under two.
func (r *replica) parts(signal gpu.Signal) []part {
	for _, h := range r.histories(signal) {
		type identity struct {
			share  string
			bucket float64
		}
		copies := map[identity]part{}
		for s := range samples.ByOwner(h, r.pod.Ref) {
			origin := s.Origin()
			model, isOurs := strings.CutPrefix(origin.Device.Engine+",", r.keys)
			p := part{samples: r.samplesOf(h, s), bucket: origin.Bucket, isOfOtherModel: r.isOtherModel(model)}
			id := identity{origin.Share, origin.Bucket}
			if isOurs && origin.Job == r.job && len(p.samples) > len(copies[id].samples) {
				copies[id] = p
			}
		}
		if len(copies) == 0 {
			continue
		}
		var parts []part
		for _, id := range slices.SortedFunc(maps.Keys(copies), func(a, b identity) int { return cmp.Compare(a.share, b.share) }) {
			parts = append(parts, copies[id])
		}
		return parts
	}
	return nil
}

// isOtherModel takes the end of a series' engine, such as "model=m,".
func (f *Front) isOtherModel(text string) bool {
	model, isNamed := strings.CutPrefix(strings.TrimSuffix(text, ","), f.Kind.ModelLabel+"=")
	return isNamed && len(f.models) > 0 && !slices.Contains(f.models, model)
}

// change is how a series has moved over some time.
type change struct {
	// perSecond is a counter's rate, or a gauge's slope. least and latest are a gauge's values.
	perSecond, least, latest float64
	// wasActive is set if a counter grew, or a gauge was above 0. wasReset is set if a counter fell.
	wasActive, wasReset bool
}

// changeOver reads the last width of a part. Its series is born with the first request, and so was 0
// at the witness's scrape before. If it has been deleted, it counts as 0 again.
func (r *replica) changeOver(p part, width time.Duration, isCounter bool) change {
	// Signals are polled apart, so a series may be a scrape or two behind its witness.
	newest := window.Newest(p.samples).At
	behind := window.Newest(r.scrapes).At.Sub(newest)
	points := window.Tail(p.samples, width)
	if before := window.Before(p.samples, points[0].At); len(before) > 0 {
		points = p.samples[len(before)-1:]
	} else if zero, wasZero := r.zeroBefore(points[0].At, newest.Add(-width)); wasZero {
		points = append([]gpu.Sample{{At: zero}}, points...)
	}

	c := change{least: points[0].Value, latest: window.Newest(points).Value}
	for i, point := range points[1:] {
		step := point.Value - points[i].Value
		if isCounter && step < 0 {
			step, c.wasReset = point.Value, true
		}
		c.perSecond += step / newest.Sub(points[0].At).Seconds()
		c.least = min(c.least, point.Value)
		c.wasActive = c.wasActive || isCounter && step > 0 || !isCounter && point.Value > 0
	}
	if isDeleted := behind > r.view.Rules.Window; isDeleted {
		return change{wasActive: c.wasActive && behind < width}
	}
	return c
}

// zeroBefore returns the time, near the wanted one, at which a series that was first seen at born was still 0.
func (r *replica) zeroBefore(born, wanted gpu.Time) (at gpu.Time, known bool) {
	if earlier := window.Before(r.scrapes, born); len(earlier) > 0 {
		return window.Nearest(earlier, wanted).At, true
	}
	// It was there at the first scrape. That shows new requests only if the gateway has just started.
	return r.pod.Started, born > r.pod.Started && born.Sub(r.pod.Started) <= r.view.Rules.MaxSampleAge
}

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
	// scrapes are the samples of its witness since it started. The witness is a series that the pod
	// always has, so it tells when the pod was scraped. job is the scrape job that they come from.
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
		if !r.isFlooding() && r.findWitness() {
			scraped = append(scraped, r)
		}
	}
	return scraped
}

// isFlooding reports whether the pod has more series than the adapter keeps, so that a sum would be too low.
func (r *replica) isFlooding() bool {
	for _, signal := range Signals() {
		for _, h := range r.view.Snapshot[signal] {
			if samples.IsFlooding(h, r.pod.Ref) {
				return true
			}
		}
	}
	return false
}

// findWitness sets scrapes and job.
func (r *replica) findWitness() (isFresh bool) {
	for _, h := range r.histories(gpu.GatewayWitness) {
		for s := range samples.ByOwner(h, r.pod.Ref) {
			scrapes, job := r.samplesOf(h, s), s.Origin().Job
			isCurrent := len(scrapes) > 0 && min(r.view.Now, r.until).Sub(window.Newest(scrapes).At) <= r.view.Rules.MaxSampleAge
			if isCurrent && !s.Skewed && r.prefers(scrapes, job) {
				r.scrapes, r.job = scrapes, job
			}
		}
	}
	return r.scrapes != nil
}

// prefers takes the first job by name if there are several, so that nothing counts twice.
// Within a job it takes the series that goes on, since a new label on the scrape ends one and begins another.
func (r *replica) prefers(scrapes []gpu.Sample, job string) bool {
	if r.scrapes == nil || job != r.job {
		return r.scrapes == nil || job < r.job
	}
	return window.Newest(scrapes).At > window.Newest(r.scrapes).At
}

func (r *replica) histories(signal gpu.Signal) []*samples.History {
	return slices.DeleteFunc(slices.Clone(r.view.Snapshot[signal]), func(h *samples.History) bool { return h.Source().Dialect != r.Kind.Name })
}

// samplesOf leaves out those of an earlier run of the pod, and of a pod of that name in another cluster.
func (r *replica) samplesOf(h *samples.History, s *samples.Series) []gpu.Sample {
	if !r.view.IsOfPod(h, s, r.pod) {
		return nil
	}
	return s.Samples.Since(r.pod.Started).Before(r.until).Unpack()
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
			if isOurs && origin.Job == r.job && r.isBetterCopy(p, copies[id]) {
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

// isBetterCopy chooses between two series that differ only in their target's labels: the one that goes on, or else the longer.
func (r *replica) isBetterCopy(p, than part) bool {
	if len(p.samples) > 0 && len(than.samples) > 0 && r.isDeleted(p) != r.isDeleted(than) {
		return r.isDeleted(than)
	}
	return len(p.samples) > len(than.samples)
}

// missingFor is how long the pod has been scraped without a part's series.
func (r *replica) missingFor(p part) time.Duration {
	return window.Newest(r.scrapes).At.Sub(window.Newest(p.samples).At)
}

// isDeleted allows for a series that is a scrape or two behind its witness, since signals are polled apart.
func (r *replica) isDeleted(p part) bool { return r.missingFor(p) > r.view.Rules.Window }

// wasRelabelled reports whether a series ended with an earlier witness. Another one then goes on with its count.
func (r *replica) wasRelabelled(p part) bool { return window.Newest(p.samples).At < r.scrapes[0].At }

func (r *replica) hasEnded(p part) bool { return r.isDeleted(p) || r.wasRelabelled(p) }

// wasDeletedBetween reports whether a series was deleted after one of its samples, and born again with the next.
func (r *replica) wasDeletedBetween(earlier, later gpu.Sample) bool {
	overdue := window.Since(r.scrapes, earlier.At.Add(r.view.Rules.Window))
	return len(window.Before(overdue, later.At)) > 0
}

// isOtherModel takes the end of a series' Engine, such as "model=m,". A series that names no model counts for all.
func (f *Front) isOtherModel(text string) bool {
	model, isNamed := strings.CutPrefix(strings.TrimSuffix(text, ","), f.Kind.ModelLabel+"=")
	return isNamed && len(f.models) > 0 && !slices.Contains(f.models, model)
}

// change is how a series, or the sum of several, has moved over some time.
type change struct {
	// perSecond is a counter's rate, or a gauge's slope. least and latest are a gauge's values.
	perSecond, least, latest float64
	// wasActive is set if a counter grew, or a gauge was above 0. wasReset is set if a counter fell.
	wasActive, wasReset bool
}

func (c *change) add(other change) {
	c.perSecond += other.perSecond
	c.least += other.least
	c.latest += other.latest
	c.wasActive = c.wasActive || other.wasActive
	c.wasReset = c.wasReset || other.wasReset
}

// changeOver reads the last width of a part of a signal. A series that has been deleted counts as 0.
func (r *replica) changeOver(signal gpu.Signal, p part, width time.Duration) change {
	points := r.pointsOver(p, width)
	var c change
	if traits, _ := signal.Traits(); traits.Counter || traits.Histogram {
		c = r.counterChange(points)
	} else {
		c = gaugeChange(points)
	}
	if r.hasEnded(p) {
		return change{wasActive: c.wasActive && r.missingFor(p) < width}
	}
	return c
}

// pointsOver returns the samples of the last width, and the one before them.
// A series is born with the first request, so a new one begins with a 0.
func (r *replica) pointsOver(p part, width time.Duration) []gpu.Sample {
	points := window.Tail(p.samples, width)
	if before := window.Before(p.samples, points[0].At); len(before) > 0 {
		return p.samples[len(before)-1:]
	}
	start := window.Newest(points).At.Add(-width)
	if at, wasZero := r.zeroBefore(points[0].At, start); wasZero {
		return append([]gpu.Sample{{At: at}}, points...)
	}
	return points
}

func (r *replica) counterChange(points []gpu.Sample) change {
	var c change
	for i, point := range points[1:] {
		previous := points[i]
		step := point.Value - previous.Value
		if step < 0 {
			step = point.Value
			c.wasReset = true
		}
		c.perSecond += step / secondsOf(points)
		// One request before a restart and one after it both leave the counter at 1.
		isReborn := point.Value > 0 && r.wasDeletedBetween(previous, point)
		c.wasActive = c.wasActive || step > 0 || isReborn
	}
	return c
}

func gaugeChange(points []gpu.Sample) change {
	first, last := points[0].Value, window.Newest(points).Value
	c := change{least: first, latest: last, wasActive: last > 0}
	if len(points) > 1 {
		c.perSecond = (last - first) / secondsOf(points)
	}
	for _, point := range points[1:] {
		c.least = min(c.least, point.Value)
		c.wasActive = c.wasActive || point.Value > 0
	}
	return c
}

func secondsOf(points []gpu.Sample) float64 {
	return window.Newest(points).At.Sub(points[0].At).Seconds()
}

// zeroBefore returns the time, near the wanted one, at which a series that was first seen at born was still 0.
func (r *replica) zeroBefore(born, wanted gpu.Time) (at gpu.Time, known bool) {
	if earlier := window.Before(r.scrapes, born); len(earlier) > 0 {
		// A witness that has not got so far may have ended. The series is then an old one with a new label.
		return window.Nearest(earlier, wanted).At, window.Newest(r.scrapes).At >= born
	}
	// It was there at the first scrape. That shows new requests only if the gateway has just started.
	return r.pod.Started, born > r.pod.Started && born.Sub(r.pod.Started) <= r.view.Rules.MaxSampleAge
}

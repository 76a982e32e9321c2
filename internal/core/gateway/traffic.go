package gateway

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Traffic is what has passed through a gateway to one workload's pool in some time. Its replicas add up.
type Traffic struct {
	// Scraped counts the gateway's pods that it was read from, and At is the time of the oldest of their newest scrapes.
	Scraped int
	At      gpu.Time
	// Width is the length of that time.
	Width time.Duration
	// Served went to the pods, Shed were refused or timed out, and Growth is that of the held requests.
	// All are per second. Together they are what arrived.
	Served, Shed, Growth float64
	// Held is how many wait now, and LeastHeld the fewest in that time.
	Held, LeastHeld float64
	// WasAsked is set if any request came, or was there. WasAskedForOthers says the same of the model names that do not count.
	WasAsked, WasAskedForOthers bool
}

// Arrived is per second.
func (t Traffic) Arrived() float64 { return max(0, t.Served+t.Shed+t.Growth) }

// IsWhole reports whether every Ready pod of the gateway was read.
func (f *Front) IsWhole(t Traffic) bool { return t.Scraped > 0 && t.Scraped == len(f.Pods) }

// Read adds up the last width before a time, or before now if that is 0.
func (f *Front) Read(view *attribution.View, width time.Duration, until gpu.Time) Traffic {
	t := Traffic{Width: width}
	for _, r := range f.replicas(view, until) {
		t.add(&r)
	}
	return t
}

func (t *Traffic) add(r *replica) {
	t.Scraped++
	newest := window.Newest(r.scrapes).At
	t.At = min(cmp.Or(t.At, newest), newest)
	arrived := t.sumParts(r, gpu.GatewayArrived)
	dispatched := t.sumParts(r, gpu.GatewayDispatched)
	shed := t.sumParts(r, gpu.GatewayShed)
	held := t.sumParts(r, gpu.GatewayHeld)
	inFlight := t.sumParts(r, gpu.GatewayInFlight)
	t.WasAsked = t.WasAsked || arrived.wasActive || dispatched.wasActive || shed.wasActive || held.wasActive || inFlight.wasActive

	// A restart loses the queue, and serves none of it.
	if arrived.wasReset || dispatched.wasReset || shed.wasReset {
		held.perSecond = max(0, held.perSecond)
	}
	served := dispatched.perSecond
	if arrived.wasActive {
		served = max(0, arrived.perSecond-shed.perSecond-held.perSecond)
	}
	t.Served += served
	t.Shed += shed.perSecond
	t.Growth += held.perSecond
	t.Held += held.latest
	t.LeastHeld += held.least
}

// sumParts adds up a replica's series of a signal. Those of other models only set WasAskedForOthers.
func (t *Traffic) sumParts(r *replica, signal gpu.Signal) change {
	var sum change
	for _, p := range r.parts(signal) {
		c := r.changeOver(signal, p, t.Width)
		if p.isOfOtherModel {
			t.WasAskedForOthers = t.WasAskedForOthers || c.wasActive
		} else {
			sum.add(c)
		}
	}
	return sum
}

// highest returns the newest value of a gauge on the replica where it is highest.
func (f *Front) highest(view *attribution.View, signal gpu.Signal, until gpu.Time) (value float64, known bool) {
	for _, r := range f.replicas(view, until) {
		for _, p := range r.parts(signal) {
			if !p.isOfOtherModel {
				value = max(value, r.changeOver(signal, p, 0).latest)
				known = true
			}
		}
	}
	return value, known
}

// IsBlind reports whether the gateway cannot read some of the pods. It then takes them for full, and holds requests that they have room for.
func (f *Front) IsBlind(view *attribution.View, until gpu.Time) bool {
	if unreadable, _ := f.highest(view, gpu.GatewayUnreadable, until); unreadable > 0 {
		return true
	}
	// A pod that has just turned Ready may not be in the gateway's last scrape yet.
	settled := countReadySince(f.Members, cmp.Or(until, view.Now).Add(-view.Rules.Window))
	readable, known := f.highest(view, gpu.GatewayReadable, until)
	return known && readable < float64(settled)
}

// WasStalled reports whether, in the last width, a replica has held requests and could read none of the pods.
func (f *Front) WasStalled(view *attribution.View, width time.Duration, until gpu.Time) bool {
	if countReadySince(f.Members, cmp.Or(until, view.Now).Add(-width-view.Rules.Window)) == 0 {
		return false // there may have been no pod to read
	}
	for _, r := range f.replicas(view, until) {
		readNone := func(p part) bool { return !r.isDeleted(p) && r.changeOver(gpu.GatewayReadable, p, width).least == 0 }
		held := func(p part) bool { return !p.isOfOtherModel && r.changeOver(gpu.GatewayHeld, p, width).wasActive }
		if slices.ContainsFunc(r.parts(gpu.GatewayReadable), readNone) && slices.ContainsFunc(r.parts(gpu.GatewayHeld), held) {
			return true
		}
	}
	return false
}

// CameUpAfter reports whether all its Ready pods turned so after a time, at which the pool already had pods.
// Those may have got no requests until then.
func (f *Front) CameUpAfter(at gpu.Time) bool {
	return len(f.Pods) > 0 && countReadySince(f.Pods, at) == 0 && countReadySince(f.Members, at) > 0
}

// countReadySince counts the pods that are Ready, and have been since before a time.
func countReadySince(pods []*cluster.Pod, at gpu.Time) int {
	count := 0
	for _, pod := range pods {
		if pod.State == cluster.Ready && pod.ReadySince < at {
			count++
		}
	}
	return count
}

// MaxBatch is the limit that the gateway publishes, or 0.
func (f *Front) MaxBatch(view *attribution.View) float64 {
	limit, _ := f.highest(view, gpu.GatewayMaxBatch, 0)
	return limit
}

// Has reports whether the gateway's kind has a signal at all.
func (f *Front) Has(signal gpu.Signal) bool {
	return slices.ContainsFunc(f.Kind.Series, func(s dialect.Series) bool { return s.Signal == signal })
}

// FirstTokens pools the times that all replicas have observed in the last width.
func (f *Front) FirstTokens(view *attribution.View, width time.Duration, until gpu.Time) window.Buckets {
	buckets := window.Buckets{}
	for _, r := range f.replicas(view, until) {
		for _, p := range r.parts(gpu.GatewayFirstToken) {
			if !p.isOfOtherModel {
				buckets[p.bucket] += r.changeOver(gpu.GatewayFirstToken, p, width).perSecond
			}
		}
	}
	return buckets
}

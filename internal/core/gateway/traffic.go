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
	// Scraped counts the gateway's pods that it was read from, and At is the oldest of the times up to which they were read.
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

// trafficSignals are those that the rates come from.
var trafficSignals = []gpu.Signal{gpu.GatewayArrived, gpu.GatewayDispatched, gpu.GatewayShed, gpu.GatewayHeld}

func (t *Traffic) add(r *replica) {
	t.Scraped++
	parts := map[gpu.Signal][]part{}
	for _, signal := range trafficSignals {
		parts[signal] = t.noteRequests(r, signal)
	}
	t.noteRequests(r, gpu.GatewayInFlight)
	common := r.newestCommonTime(parts)
	t.At = min(cmp.Or(t.At, common), common)
	sum := func(signal gpu.Signal) change { return r.sumUpTo(common, signal, parts[signal], t.Width) }
	arrived := sum(gpu.GatewayArrived)
	dispatched := sum(gpu.GatewayDispatched)
	shed := sum(gpu.GatewayShed)
	held := sum(gpu.GatewayHeld)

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

// noteRequests sets WasAsked and WasAskedForOthers from the newest samples of a signal, so that
// a wake waits for no other signal. It returns the parts that count for the workload.
func (t *Traffic) noteRequests(r *replica, signal gpu.Signal) (own []part) {
	for _, p := range r.parts(signal) {
		wasActive := r.changeOver(signal, p, t.Width).wasActive
		if p.isOfOtherModel {
			t.WasAskedForOthers = t.WasAskedForOthers || wasActive
		} else {
			t.WasAsked = t.WasAsked || wasActive
			own = append(own, p)
		}
	}
	return own
}

// newestCommonTime is the last scrape that has been polled for every signal. One may be a scrape ahead of another,
// and a request that has timed out in that scrape would then count both as shed and as held.
func (r *replica) newestCommonTime(parts map[gpu.Signal][]part) gpu.Time {
	var polled []gpu.Time
	for _, ofSignal := range parts {
		var newest gpu.Time
		for _, p := range ofSignal {
			if !r.hasEnded(p) {
				newest = max(newest, window.Newest(p.samples).At)
			}
		}
		if newest != 0 {
			polled = append(polled, newest)
		}
	}
	if polled == nil {
		return window.Newest(r.scrapes).At
	}
	return slices.Min(polled)
}

// sumUpTo adds up how the parts of a signal have changed in the width that ends at a time.
func (r *replica) sumUpTo(last gpu.Time, signal gpu.Signal, parts []part, width time.Duration) change {
	var sum change
	for _, p := range parts {
		p.samples = window.Before(p.samples, last+1)
		if len(p.samples) > 0 {
			sum.add(r.changeOver(signal, p, width))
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

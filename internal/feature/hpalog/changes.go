package hpalog

import (
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// scrape is an HPA as one replica of the adapter saw it at one moment.
type scrape struct {
	at   gpu.Time
	size int
	// stamp is the time of the HPA's own last change, in Unix seconds, or 0.
	stamp int64
}

// scrapes leaves out those in which the controller did not know the size.
func (r *record) scrapes() []scrape {
	var scrapes []scrape
	for _, size := range r.sizes {
		stamp, _ := r.inScrape(r.lastChange, size.At)
		limits := r.limitsAt(size.At)
		// Until the controller has looked at an HPA, its size reads 0, with no condition or change to say why.
		isUnseen := size.Value == 0 && len(limits) == 0 && stamp == 0
		if !isUnseen && !slices.Contains(limits, hpa.FailedGetScale) {
			scrapes = append(scrapes, scrape{at: size.At, size: int(size.Value), stamp: int64(stamp)})
		}
	}
	return scrapes
}

// changes compares each scrape with the one before. A span in restored is a new stamp with no new size:
// something else set 4 pods to 1, say, and the HPA set 4 again before the next scrape.
func (r *record) changes() (changes []history.Change, restored []history.Span) {
	changes = []history.Change{}
	scrapes := r.scrapes()
	if len(scrapes) == 0 {
		return changes, nil
	}
	before := scrapes[0]
	for i, now := range scrapes {
		if r.isInDoubt(before, now, scrapes[i+1:]) {
			continue
		}
		switch {
		case now.stamp > before.stamp:
			made := r.changesAtStamp(before, scrapes[i:])
			if len(made) == 0 {
				restored = append(restored, history.Span{Kind: history.Restored, From: before.at.Wall(), To: now.at.Wall()})
			}
			changes = append(changes, made...)
		case now.size != before.size:
			changes = append(changes, history.Change{Time: now.at.Wall(), From: before.size, To: now.size, By: r.actorWithoutStamp(before, now)})
		}
		before = now
	}
	return changes, restored
}

// isInDoubt reports whether a later scrape must tell what happened.
func (r *record) isInDoubt(before, now scrape, later []scrape) bool {
	switch {
	case now.stamp < before.stamp:
		// This replica has not seen the last change yet. If no replica has it any longer, the HPA was made anew.
		return !r.isGap(before.at, now.at)
	case now.stamp > before.stamp:
		// An HPA with no values still enforces its bounds. The new size then shows one sync after the stamp.
		return now.size == before.size && r.isOutOfBounds(now.size, now.at)
	default:
		return len(later) > 0 && r.isReplicaBehind(before, now, later[0])
	}
}

// isReplicaBehind reports whether the next scrape is of another replica, which still has the size from before.
func (r *record) isReplicaBehind(before, now, next scrape) bool {
	// One replica's scrapes are a whole interval apart, give or take some jitter.
	isOtherReplica := next.at.Sub(now.at) < r.interval*99/100
	return now.size != before.size && isOtherReplica && next.size == before.size && next.stamp == now.stamp
}

func (r *record) isOutOfBounds(size int, when gpu.Time) bool {
	minimum, hasMinimum := r.at(r.minimum, when)
	maximum, hasMaximum := r.at(r.maximum, when)
	return hasMinimum && size < int(minimum) || hasMaximum && size > int(maximum)
}

// actorWithoutStamp blames something else only if the HPA cannot have made the change.
func (r *record) actorWithoutStamp(before, now scrape) history.Actor {
	mayBeNewHPA := now.stamp < before.stamp || now.stamp == 0 && r.isGap(before.at, now.at)
	// The controller resizes first and writes its stamp second, and that write can fail.
	askedForIt := func(m *metricRecord) bool {
		value, _ := r.inScrape(m.value, before.at)
		target, found := r.inScrape(m.target, before.at)
		return found && value > 0 && int(math.Ceil(value/target*float64(before.size))) == now.size
	}
	if mayBeNewHPA || slices.ContainsFunc(r.metrics, askedForIt) {
		return history.Unknown
	}
	return history.Other
}

// changesAtStamp returns the HPA's own change, and the others that show around it. The first of the scrapes has the new stamp.
func (r *record) changesAtStamp(before scrape, scrapes []scrape) []history.Change {
	now := scrapes[0]
	witness, resize := r.witnessOf(before, scrapes)
	left, found, set := int(resize.Left), int(resize.Found), int(resize.Set)
	when := time.Unix(now.stamp, 0)

	own := history.Change{Time: when, From: found, To: set, By: history.HPA, ByHPA: true, Limits: r.limitsAt(now.at)}
	own.OutOfBounds = r.isOutOfBounds(found, now.at)
	if !own.OutOfBounds {
		own.Cause = r.cause(own, before.at, witness)
	}
	// The HPA had left one size, found another, and set a third. Each difference along the way is a change.
	changes := []history.Change{
		{Time: when, From: before.size, To: left, By: history.Unknown},
		{Time: when, From: left, To: found, By: history.Other},
		own,
		{Time: now.at.Wall(), From: set, To: now.size, By: history.Unknown},
	}
	return slices.DeleteFunc(changes, func(c history.Change) bool { return c.From == c.To })
}

// witnessOf finds the scrape that knows most about a change. A replica that started after the change knows least.
func (r *record) witnessOf(before scrape, scrapes []scrape) (gpu.Time, hpa.Resize) {
	now := scrapes[0]
	for _, s := range scrapes {
		if s.stamp > now.stamp || s.at.Sub(now.at) > r.interval {
			break
		}
		left, hasLeft := r.inScrape(r.sizesAtChange[Left], s.at)
		found, hasFound := r.inScrape(r.sizesAtChange[Found], s.at)
		set, hasSet := r.inScrape(r.sizesAtChange[Set], s.at)
		if s.stamp == now.stamp && hasLeft && hasFound && hasSet {
			return s.at, hpa.Resize{Left: int32(left), Found: int32(found), Set: int32(set)}
		}
	}
	found, isFresh := r.sizeFound(now.at)
	if !isFresh {
		found = before.size
	}
	return now.at, hpa.Resize{Left: int32(found), Found: int32(found), Set: int32(now.size)}
}

// sizeFound is known only until the controller's next sync. Until then, the HPA's status is that of the change.
func (r *record) sizeFound(when gpu.Time) (size int, isFresh bool) {
	current, found := r.inScrape(r.current, when)
	desired, _ := r.inScrape(r.sizes, when)
	return int(current), found && current != desired
}

package cluster

import (
	"cmp"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// sighting says how the mirror learned of one version of an object.
type sighting struct {
	// at is the time by our clock, or 0 if the caller has no clock.
	at gpu.Time
	// earliest is when the change may have happened. It is before at if the watch was broken.
	earliest gpu.Time
	// inOrder is set if no version can have been missed since the last one. After a new list, some may have.
	inOrder bool
}

func (s sighting) isFirstList() bool { return s.earliest <= 0 }

// maxWatchDelay is how long a live change may take to reach us. A stamp that is
// older than that comes from a node whose clock is behind.
const maxWatchDelay = 10 * time.Second

// remember adds to a new version of a pod what its previous version, or nil, showed.
func (p *Pod) remember(previous *Pod, seen sighting) {
	if previous != nil && previous.UID != p.UID {
		previous = nil
	}
	sameRun := previous != nil && previous.startStamp == p.startStamp
	if sameRun && previous.InService() {
		p.continueService(previous, seen)
		return
	}

	sawItLoad := previous != nil && seen.inOrder
	if p.State == Ready && sawItLoad {
		p.Past = WasLoading
	}
	if seen.at == 0 {
		return
	}
	p.correctClockAhead(seen.at)
	// It was loading, or did not exist, when we last knew. So it cannot have been Ready before that.
	watchedItLoad := p.Past == WasLoading && sameRun
	turnedReadyInGap := !seen.inOrder && !seen.isFirstList() && p.InService()
	if watchedItLoad || turnedReadyInGap {
		p.correctClockBehind(seen)
	}
}

// continueService keeps the times of a pod whose containers have not restarted,
// so that a failed probe is not a new start.
func (p *Pod) continueService(previous *Pod, seen sighting) {
	if p.State == Loading {
		p.State = FailingProbe
	}
	p.Arrived = previous.Arrived
	p.Started = previous.Started
	p.ServingSince = previous.ServingSince
	p.Past = previous.Past
	if seen.at == 0 {
		p.UnreadySince = cmp.Or(p.UnreadySince, previous.UnreadySince)
		return
	}

	// These two changes are dated by our clock, since the node's may be wrong.
	p.UnreadySince = previous.UnreadySince
	wasReady := previous.State == Ready
	if wasReady && p.readyStamp == previous.readyStamp {
		p.ReadySince = previous.ReadySince
		return
	}
	if wasReady { // it is unready now, or has been since the last version that we saw
		p.UnreadySince = seen.earliest
	}
	if p.State == Ready {
		p.ReadySince = seen.at
	}
}

// correctClockAhead moves stamps from the future back to when we saw them. A node
// that is 5 minutes ahead would otherwise leave its pods without values for that long.
func (p *Pod) correctClockAhead(now gpu.Time) {
	p.UnreadySince = min(p.UnreadySince, now)
	lead := max(p.Started, p.ServingSince) - now
	if lead <= 0 {
		return
	}
	p.Arrived -= lead
	p.Started -= lead
	if !p.InService() {
		return
	}
	p.ServingSince = now
	if p.Past == PastUnknown {
		p.Past = WasServing // it turned Ready at some time before now, and the stamp does not say when
	}
}

// correctClockBehind moves a first turn to Ready up to when we saw it, so that
// no window reaches back into the pod's loading.
func (p *Pod) correctClockBehind(seen sighting) {
	if seen.earliest.Sub(p.ServingSince) > maxWatchDelay {
		p.ServingSince = seen.at
	}
}

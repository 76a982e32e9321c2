package forecast

import "time"

// keptHistory is the best that the reads of one workload's past have given.
//
// A read can succeed and still be wrong: a replica of Prometheus that has lost its disk answers with little or nothing.
type keptHistory struct {
	*History
	readAt, nextRead time.Time
	// poorSince is when the reads began to give too little. It is zero after a good one.
	poorSince time.Time
	// isConfirmed is set once a read was good, or they have been poor for confirmAfter.
	isConfirmed bool
}

const (
	// keepFor is how long a history outlives a backend that fails. After a day it would lack yesterday.
	keepFor = 24 * time.Hour
	// leastUseful is the least that a floor can be learned from.
	leastUseful = 2*day + leastTested
	// leastKept is the part of the last history that the next should still have. Retention removes a tenth at once.
	leastKept = 0.8
	// confirmAfter is how long it takes to believe that a workload has no past yet.
	confirmAfter = time.Minute
)

func (k keptHistory) isUsable(now time.Time) bool {
	return k.isConfirmed && now.Sub(k.readAt) < keepFor
}

func (k keptHistory) needsRead(now time.Time) bool {
	return now.After(k.nextRead) || !k.isUsable(now)
}

// after returns what to keep after one more read.
func (k keptHistory) after(read *History, now time.Time) keptHistory {
	hasShrunk := k.History != nil && read.recorded().Hours() < leastKept*k.recorded().Hours()
	if !hasShrunk && read.recorded() >= leastUseful {
		return keptHistory{History: read, readAt: now, nextRead: now.Add(Refresh), isConfirmed: true}
	}
	if !hasShrunk {
		k.History, k.readAt = read, now
	}
	if k.poorSince.IsZero() {
		k.poorSince = now
	}
	poorFor := now.Sub(k.poorSince)
	k.isConfirmed = k.isConfirmed || poorFor >= confirmAfter
	// A new workload has little history for days, so the pause between reads grows.
	k.nextRead = now.Add(min(poorFor/2, Refresh))
	return k
}

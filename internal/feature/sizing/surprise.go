package sizing

import (
	"math"
	"slices"
	"time"
)

const (
	// reaction is how long the scrape, the poll and the HPA take to see a rise.
	reaction = 30 * time.Second
	// shortestHistory is the least that a load is judged by.
	shortestHistory = 45 * time.Minute
	// mostSurprise is the surprise up to which a load is smooth.
	mostSurprise = 0.005
)

// surprise is the share of the recent load that would have found no pod, under the hottest advice.
// It is unknown without a start time, or if the load is too short, too coarse to show a burst, or not all numbers.
func (f Facts) surprise() (share float64, isKnown bool) {
	lead := f.StartTime + reaction
	if f.StartTime <= 0 || f.Step <= 0 || f.Step > max(lead, time.Minute) {
		return 0, false
	}
	if span := f.Step * time.Duration(len(f.Load)); span < max(shortestHistory, 4*lead) {
		return 0, false
	}
	steps := func(d time.Duration) int { return int((d + f.Step - 1) / f.Step) }
	var total, unserved float64
	for now := steps(lead); now < len(f.Load); now++ {
		// The pods that are Ready now were asked for a lead ago, for the highest load of the window before that.
		asked := now - steps(lead)
		seen := f.Load[max(0, asked+1-steps(smoothWindow)) : asked+1]
		ready := slices.Max(seen) * 100 / hotTarget
		total += f.Load[now]
		unserved += max(0, f.Load[now]-ready)
	}
	share = unserved / total
	return share, total > 0 && !math.IsNaN(share) && !math.IsInf(total, 0)
}

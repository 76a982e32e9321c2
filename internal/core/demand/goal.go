package demand

import (
	"math"
	"slices"
	"time"
)

// Goal says how soon a request should get its first token. The zero value is no goal.
type Goal struct {
	Within time.Duration
	// Share is the part of the requests that must get it by then, such as 0.95.
	Share float64
}

// PercentileOverMean is the wait at the goal's percentile, as a multiple of the mean wait: 3 for 95%.
// Waits are taken to be exponential, as in a random queue.
func (g Goal) PercentileOverMean() float64 { return -math.Log(1 - g.Share) }

// GoalCapacity is a goal, turned into the load at which a pod still meets it. That load
// does not move with the present latency, so an HPA on it does not swing as one on a latency does.
type GoalCapacity struct {
	Goal
	// Usable is that load, as a part of what the pod could do without the goal.
	Usable float64
	// Alone is the mean seconds to the first token on an idle pod. It is 0 until that has been measured.
	Alone float64
	// IsAtLimit is set if the goal would need more pods than it may add.
	IsAtLimit bool
}

// IsUnreachable reports whether even an idle pod misses the goal, which is then ignored.
func (g GoalCapacity) IsUnreachable() bool { return g.Alone >= g.Within.Seconds() }

// meetGoal sets c.Goal from what a typical pod has done lately. With no request to go by, the goal takes nothing away.
func (c *Capacity) meetGoal(goal Goal, typical Interval) {
	c.Goal = &GoalCapacity{Goal: goal, Usable: 1}
	if typical.Requests == 0 {
		return
	}
	load := c.loadOf(typical.Starting, typical.Generating)
	// Load slows the steps down by 1 / (1 - growing). Without that, the time is that of an idle pod.
	c.Goal.Alone = typical.secondsToFirstToken() * (1 - load.growing)

	needed := min(c.usableForSteps(load), c.usableForRoom(typical))
	// A goal may add only so many pods, and fewer as an idle pod comes close to missing it. With 1.8 s alone
	// and a goal of 2 s, at least 0.9 stays usable. So the value does not jump when the goal becomes unreachable.
	least := max(1/mostPodsForGoal, c.Goal.Alone/goal.Within.Seconds())
	c.Goal.Usable = min(1, max(needed, least))
	c.Goal.IsAtLimit = needed < least
}

// usableForSteps is the usable part if only the model's steps delay a first token. They slow down by 1 / (1 - growing).
// If a first token takes 0.2 s alone, a goal of 2 s allows a mean of 0.67 s, and so growing may reach 0.7.
func (c *Capacity) usableForSteps(now load) float64 {
	if now.growing == 0 {
		return 1
	}
	mostGrowing := 1 - c.Goal.PercentileOverMean()*c.Goal.Alone/c.Goal.Within.Seconds()
	return now.busy(c.Batch) * mostGrowing / now.growing
}

// usableForRoom is the usable part if only the wait for a place in the batch delays it, in the pod or in a gateway.
//
// With f of its b places free on average, a request finds none with a chance of about exp(-f x f / 2b).
// It then still waits after t seconds with a chance of exp(-f x t / d), where a request holds its place for d.
// Together they may be 1 - Share. That is a quadratic equation in f, and freePlaces is its positive root.
func (c *Capacity) usableForRoom(typical Interval) float64 {
	isRealLimit := c.Limit != ByPeak && c.Limit != ByTarget
	if !isRealLimit || typical.Generating == 0 {
		return 1
	}
	slowdown := c.baseShare(typical.Generating) / c.baseShare(c.Batch-1)
	secondsInPlace := slowdown * typical.Generating / typical.Requests
	patience := c.Goal.Within.Seconds() / secondsInPlace // t / d
	freePlaces := c.Batch * (math.Sqrt(square(patience)+2*c.Goal.PercentileOverMean()/c.Batch) - patience)
	return c.speed(max(0, c.Batch-freePlaces)) / c.speed(c.Batch)
}

// typical is what the median pod has done lately. It leaves out the times of a wait for room, which
// would pass for slow prompts. It is the zero value if too few requests are left.
func (l Lesson) typical(largestBatch float64) Interval {
	var pods []Interval
	for _, pod := range l.Pods {
		calm := pod.withoutWaitsForRoom(largestBatch)
		if len(calm) == 0 || !pod.TimesStart {
			continue
		}
		all := pod.withAllGenerating(joined(calm))
		finished := all.Requests * all.Length.Seconds()
		if finished >= fewestEvents {
			pods = append(pods, all)
		}
	}
	if pods == nil {
		return Interval{}
	}
	return lowerMedian(pods, Interval.secondsToFirstToken)
}

// secondsToFirstToken is their mean, by Little's law.
func (i Interval) secondsToFirstToken() float64 { return i.Starting / i.Requests }

// withoutWaitsForRoom returns the intervals of the last CostWindow in which no request waited for a full pod.
// A server counts a wait only when it ends, so the shortestSlice after such an interval is left out too.
func (h History) withoutWaitsForRoom(largestBatch float64) []Interval {
	waitsForRoom := func(i Interval) bool {
		isFull := i.Running >= nearly*largestBatch || i.CacheFill >= nearly*WholePod
		return isFull && i.Waiting > 0 && i.Generating > 0
	}
	recent := tail(h.Intervals, CostWindow)
	if !slices.ContainsFunc(recent, waitsForRoom) {
		return recent
	}
	var calm []Interval
	for n, i := range recent {
		before := tail(recent[:n], shortestSlice)
		if !waitsForRoom(i) && !slices.ContainsFunc(before, waitsForRoom) {
			calm = append(calm, i)
		}
	}
	return calm
}

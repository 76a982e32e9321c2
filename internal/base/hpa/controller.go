package hpa

import (
	"math"
	"slices"
	"time"
)

// Controller applies an HPA's limits to its wishes. Time is counted from any fixed start.
type Controller struct {
	Min, Max int
	// Behavior is nil for an HPA that has none, which follows older and simpler rules.
	Behavior *Behavior

	// wishes are the sizes that were asked for, and changes the pods that were added or removed.
	wishes, changes []record
}

// Behavior is an HPA's behavior block, with its defaults filled in.
type Behavior struct{ Up, Down Rules }

// Rules limit the scaling in one direction.
type Rules struct {
	// Stabilization is how long a wish must last before it is followed.
	Stabilization time.Duration
	// Of the Policies, the one that allows the largest change applies.
	Policies []Policy
}

// Policy allows a change of so many Pods, or of so many Percent, in each Period.
type Policy struct {
	Pods, Percent int
	Period        time.Duration
}

// WithScaleDownWindow is the default behavior, with another stabilization on the way down.
func WithScaleDownWindow(stabilization time.Duration) *Behavior {
	const period = 15 * time.Second
	return &Behavior{
		Up:   Rules{Policies: []Policy{{Percent: 100, Period: period}, {Pods: 4, Period: period}}},
		Down: Rules{Stabilization: stabilization, Policies: []Policy{{Percent: 100, Period: period}}},
	}
}

type record struct {
	at   time.Duration
	pods int
}

const (
	// defaultStabilization is how long the highest wish holds without a behavior.
	defaultStabilization = 5 * time.Minute
	// longestRule is the longest stabilization or period that the API accepts.
	longestRule = time.Hour
)

// Decide returns the next size.
func (c *Controller) Decide(now time.Duration, current, wish int) int {
	if c.wishes == nil { // a new HPA takes the present size for its first wish
		c.wishes = []record{{now, current}}
	}
	c.wishes = append(c.wishes, record{now, wish})

	var next int
	if c.Behavior == nil {
		next = c.decideWithoutBehavior(now, current)
	} else {
		next = c.decideWithBehavior(now, current, wish)
	}
	next = max(c.Min, min(next, c.Max))
	if next != current {
		c.changes = append(c.changes, record{now, next - current})
	}
	return next
}

// decideWithoutBehavior follows the highest recent wish, and at most doubles.
func (c *Controller) decideWithoutBehavior(now time.Duration, current int) int {
	c.wishes = slices.DeleteFunc(c.wishes, func(r record) bool { return now-r.at > defaultStabilization })
	highest := 0
	for _, r := range c.wishes {
		highest = max(highest, r.pods)
	}
	return min(highest, max(2*current, 4))
}

func (c *Controller) decideWithBehavior(now time.Duration, current, wish int) int {
	c.wishes = slices.DeleteFunc(c.wishes, func(r record) bool { return now-r.at > longestRule })
	c.changes = slices.DeleteFunc(c.changes, func(r record) bool { return now-r.at > longestRule })
	// It goes up to the lowest recent wish, and down to the highest.
	lowest, highest := wish, wish
	for _, r := range c.wishes {
		if now-r.at < c.Behavior.Up.Stabilization {
			lowest = min(lowest, r.pods)
		}
		if now-r.at < c.Behavior.Down.Stabilization {
			highest = max(highest, r.pods)
		}
	}
	switch {
	case current < lowest:
		return min(lowest, c.mostAllowed(now, current))
	case current > highest:
		return max(highest, c.fewestAllowed(now, current))
	default:
		return current
	}
}

func (c *Controller) mostAllowed(now time.Duration, current int) int {
	most := current
	for _, policy := range c.Behavior.Up.Policies {
		start := c.sizeAt(now-policy.Period, current)
		grown := math.Ceil(float64(start) * (1 + float64(policy.Percent)/100))
		most = max(most, int(grown)+policy.Pods)
	}
	return most
}

func (c *Controller) fewestAllowed(now time.Duration, current int) int {
	fewest := current
	for _, policy := range c.Behavior.Down.Policies {
		start := c.sizeAt(now-policy.Period, current)
		shrunk := float64(start) * (1 - float64(policy.Percent)/100)
		fewest = min(fewest, int(shrunk)-policy.Pods)
	}
	return fewest
}

// sizeAt undoes the changes after a time.
func (c *Controller) sizeAt(at time.Duration, current int) int {
	for _, change := range c.changes {
		if change.at > at {
			current -= change.pods
		}
	}
	return current
}

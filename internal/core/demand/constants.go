package demand

import (
	"math"
	"time"
)

// These numbers shape gpu_demand. They are chosen, not learned from the samples.
const (
	// Memory is how long a pod's capacity stays known: a week and a day, so that a weekly peak renews it.
	Memory = 8 * 24 * time.Hour
	// CostWindow is how far back the cost of a request is measured. It is no longer than an HPA waits
	// before it scales down, so a rise in cost is seen before pods go. Requests that make no progress for so long have stalled.
	CostWindow = 5 * time.Minute
	// costMemory is the work, counted by the formula's first term, over which a learned cost fades.
	// A busy pod does that much in two or three hours, and a night's trickle is far less.
	costMemory = time.Hour
	// SlowStart is how long a new server may be slow, as it compiles kernels and fills its caches.
	SlowStart = 2 * time.Minute
	// mostSlowStart is how many times as slow it may then be taken to be. More than that counts as load.
	mostSlowStart = 2.0
	// shortestSlice is the shortest time that a rate is taken from. In a shorter one, a single request would make it jump.
	shortestSlice = 15 * time.Second

	// drainTime is how soon a backlog should be cleared. If a request costs 2 s of a pod, 15 waiting are 30 s of work, so 50.
	drainTime = time.Minute
	// maxBacklog, in percent of a pod, is low because a queue keeps growing while new pods start, and they will not take it over.
	maxBacklog = 50
	// maxGrowth, in percent of a pod, bounds what a flood can ask for in one step.
	maxGrowth = 900
	// assumedWork is how long a request is taken to need a whole pod, where no counter tells.
	// assumedSlotTime is how long it is then taken to hold a place in an LLM server's batch.
	assumedWork, assumedSlotTime = 2 * time.Second, 30 * time.Second

	// bypassedDrain, in percent of a pod, is the least work spent on an old queue that shows that new requests go elsewhere.
	// farShorter is how many times shorter another pod's queue must then be.
	bypassedDrain, farShorter = 50, 4

	// neverIdle is a utilization, in percent, that leaves no room for a pause.
	neverIdle = 90

	// headroom is how many times the throughput of its largest batch a pod is taken to have, while its limit is unknown.
	// At a target of 70, an HPA then removes pods only until the rest run that batch, since 0.7 x 1.4 is just under 1.
	// Its square root is distrust.
	headroom = 1.4
	// cautiousCrowding, per request, makes a token take twice as long in a batch of 8. On a T4 that needs 20, and on H100s 35 or more.
	cautiousCrowding = 1.0 / 8
	// mostPodsForGoal is how many times the pods a goal for the first token may ask for.
	mostPodsForGoal = 2.0
	// halfTrusted is an error of a fit, as a part of the time per token. With that error, the base is half measured and half guessed.
	halfTrusted = 0.15
	// A long queue has one waiting request for every runningPerWaiting running ones, and at least fewestWaiting.
	// A shorter one may only wait for the server's next step.
	runningPerWaiting, fewestWaiting = 4, 2
	// nearly is the part that counts as the whole, such as that of a limit. A server shows its batch after it has taken out the finished requests.
	nearly = 0.95
)

// distrust, about 1.18, makes an earlier template's figures cautious. It divides its batch and multiplies its crowding.
var distrust = math.Sqrt(headroom)

// These only keep the arithmetic sound and cheap. Doubling any of them would change a value little.
const (
	// EnoughPods, of one kind, bounds the cost of learning. With only 7, their median is noisy enough to cost 4% more pods.
	EnoughPods = 16
	// usualIntervals is a little more than a pod has with the default settings. A buffer of a fixed size needs no garbage collection.
	usualIntervals = 72
	// keptFits is how many measurements of the base are remembered, at least CostWindow apart.
	// One change of prompts spoils a few of them, and the others outvote those.
	keptFits = 9
	// fewestEvents is the least number of points, tokens or completions that a fit or a rate is taken from.
	fewestEvents = 6
	// slicesPerWindow is the least number of slices in a window.
	slicesPerWindow = 4
	// beyondChance, in standard errors, is a difference that noise seldom makes.
	beyondChance = 2
	// leastMiss, as a part of the value, is the least error that a fit is given, since no real curve is quite straight.
	leastMiss = 0.01
	// endlessBatch, in requests, stands for a limit that makes no difference.
	endlessBatch = 1024
)

// WholePod is one pod's whole time, in percent.
const WholePod = 100

package demand

import "time"

// These are the numbers that shape gpu_demand, and that it has not measured.
const (
	// Memory is how long a pod's capacity stays known: a week and a day, so that a weekly peak renews it.
	Memory = 8 * 24 * time.Hour
	// CostWindow is how far back the cost of a request is measured. It is no longer than an HPA waits
	// before it scales down, so a rise in cost is seen before pods go. Requests that make no progress for so long have stalled.
	CostWindow = 5 * time.Minute
	// SlowStart is how long a new server may be slow, as it compiles kernels and fills its caches.
	SlowStart = 2 * time.Minute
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

	// neverIdle is a utilization, in percent, that leaves no room for a pause.
	neverIdle = 90

	// headroom is how many times the throughput of its largest batch a pod is taken to have, while its limit is unknown.
	// At the usual target a workload then shrinks no further than to that batch, since 0.7 x 1.4 is just under 1.
	// Figures from an earlier template are trusted less by the square root of it.
	headroom = 1.4
	// cautiousCrowding, per request, makes a token take twice as long in a batch of 8. On a T4 that needs 20, and on H100s 35 or more.
	cautiousCrowding = 1.0 / 8
	// halfTrusted, as a part of the time per token, is the error at which a measured base counts as much as that caution.
	halfTrusted = 0.15
	// longQueue is the number of running requests for each waiting one from which a queue is more than the wait for the next step.
	longQueue = 4
	// nearly is the part of a limit that counts as reaching it. A server shows its batch after it has taken out the finished requests.
	nearly = 0.95
)

// These only keep the arithmetic sound and cheap. Doubling any of them would change a value little.
const (
	// EnoughPods, of one kind, bounds the cost of learning. More would teach nothing new.
	EnoughPods = 16
	// keptFits, each of a different CostWindow, are enough to outvote all that one change of prompts can spoil.
	keptFits = 9
	// fewestEvents is the least number of points, tokens or completions that a fit or a rate is taken from.
	fewestEvents = 6
	// leastMiss, as a part of the value, is what a fit is taken to miss by, since nothing real is quite straight.
	leastMiss = 0.01
	// endlessBatch, in requests, stands for a limit that makes no difference.
	endlessBatch = 1024
)

// wholePod is one pod's whole time, in percent.
const wholePod = 100

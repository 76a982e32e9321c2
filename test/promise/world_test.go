package promise

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing/synctest"
	"time"
)

const (
	// targetWork is the work per pod, in percent, that every HPA aims at.
	targetWork = 55
	nodes      = 80
	versions   = 8
)

// world is a Deployment under a steady load, with what surrounds it. It moves in steps of one second.
type world struct {
	random *rand.Rand
	second int
	// later holds what is due at each second.
	later map[int][]func()

	// load is in percent of one pod, and needs rightSize pods. replicas is what the Deployment asks for.
	load                float64
	rightSize, replicas int
	loadSeconds         int
	version             int
	pods                []*pod
	podsMade            int
	// sharedCards puts the pods on their GPUs in pairs.
	sharedCards bool
	// lastSurplus is the last second in which a rollout had kept extra pods serving for surplusSeconds.
	lastSurplus, surplusSeconds int

	api     *apiServer
	store   *store
	scrapes scrapeSettings
	adapter *adapter
}

// newWorld has been steady for some minutes when it returns.
func newWorld(seed uint64, sharedCards bool) *world {
	random := rand.New(rand.NewPCG(seed, 1))
	w := &world{random: random, later: map[int][]func(){}, api: newAPIServer(), store: newStore(), scrapes: tidyScrapes()}
	w.sharedCards = sharedCards
	w.rightSize = 4 + random.IntN(7)
	w.replicas = w.rightSize
	w.load = float64(w.rightSize) * targetWork * (0.93 + 0.05*random.Float64())
	w.loadSeconds = 10 + random.IntN(80)
	w.api.addFixedObjects()

	for range w.replicas {
		w.addOldPod(server)
	}
	for _, role := range []role{worker, worker, gateway, gateway} {
		w.addOldPod(role)
	}
	for range 180 {
		w.step()
	}
	return w
}

// step advances the clock by one second. The world and the adapter take turns, so that a seed
// decides whether a poll sees a change of the same instant.
func (w *world) step() {
	time.Sleep(time.Second)
	synctest.Wait()
	w.second++
	for _, action := range w.later[w.second] {
		action()
		synctest.Wait()
	}
	delete(w.later, w.second)
	w.shareLoad()
	w.noteSurplus()
	w.scrapeAll()
}

func (w *world) noteSurplus() {
	if len(w.where((*pod).takesRequests)) <= w.replicas {
		w.surplusSeconds = 0
		return
	}
	w.surplusSeconds++
	if w.surplusSeconds > 3 {
		w.lastSurplus = w.second
	}
}

func (w *world) after(seconds int, action func()) {
	due := w.second + max(1, seconds)
	w.later[due] = append(w.later[due], action)
}

// shareLoad gives each Ready server its part, as a Service does. No pod can work more than all the time.
func (w *world) shareLoad() {
	weights := 0.0
	for _, p := range w.where((*pod).takesRequests) {
		weights += p.weight
	}
	for _, p := range w.pods {
		p.work = 0
		if p.takesRequests() {
			p.work = min(100, w.load*p.weight/weights)
		}
		p.finished += p.work * requestsPerWork
		p.requestSeconds += runningAt(p.work)
	}
}

func (w *world) where(matches func(*pod) bool) []*pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return !matches(p) })
}

// servers are the Deployment's pods that are not terminating.
func (w *world) servers() []*pod {
	return w.where(func(p *pod) bool { return p.role == server && !p.terminating })
}

func (w *world) newPod(role role) *pod {
	w.podsMade++
	p := &pod{
		name:        podName(role, w.version, w.podsMade),
		node:        fmt.Sprint("node-", w.podsMade%nodes),
		version:     hashOf(w.version),
		role:        role,
		weight:      1,
		created:     time.Now(),
		scrapePhase: w.random.IntN(scrapeSeconds),
		exporter:    exporter{scrapePhase: w.random.IntN(scrapeSeconds), refreshPhase: w.random.IntN(refreshSeconds)},
	}
	if w.sharedCards {
		p.node = fmt.Sprint("node-", w.podsMade/2)
	}
	w.pods = append(w.pods, p)
	return p
}

func (w *world) addOldPod(role role) {
	p := w.newPod(role)
	p.startedLongAgo()
	w.api.put(p.object())
}

// update changes a pod, unless it is going, and reports its new status.
func (w *world) update(p *pod, change func()) {
	if !p.terminating {
		change()
		w.api.put(p.object())
	}
}

// addServer creates a pod, which is Pending for a few seconds, loads its model, and then calls ready.
func (w *world) addServer(clockError time.Duration, ready func()) {
	p := w.newPod(server)
	p.clockError = clockError
	w.api.put(p.object())
	w.after(2+w.random.IntN(10), func() {
		p.arrived = p.now()
		p.sidecarStarted = p.now()
		p.readinessChanged = p.now()
		w.startAndLoad(p, ready)
	})
}

func (w *world) startAndLoad(p *pod, ready func()) {
	w.update(p, func() { p.started = p.now() })
	w.after(w.loadSeconds+w.random.IntN(5), func() {
		w.update(p, func() { p.setReady(true) })
		ready()
	})
}

// terminate takes a pod out of service now, and deletes it after its grace period.
func (w *world) terminate(p *pod) {
	if p.terminating {
		return
	}
	w.update(p, func() { p.terminating = true })
	w.after(1+w.random.IntN(30), func() {
		w.pods = slices.DeleteFunc(w.pods, func(other *pod) bool { return other == p })
		w.api.remove(p.name)
	})
}

package promise

import (
	"math/rand/v2"
	"time"
)

// disturbance is something that happens while the load stays the same. Its choices come from its
// own random source, so that it does much the same when others are taken out of a sequence.
type disturbance func(w *world, random *rand.Rand)

var disturbances = map[string]disturbance{
	"probes fail":              failProbes,
	"sidecars restart":         restartSidecars,
	"containers crash":         crash,
	"pods are evicted":         func(w *world, r *rand.Rand) { evict(w, r, 0) },
	"pods move to fast clocks": func(w *world, r *rand.Rand) { evict(w, r, 10*time.Minute) },
	"pods move to slow clocks": func(w *world, r *rand.Rand) { evict(w, r, -10*time.Minute) },
	"nodes die":                killNodes,
	"a rollout":                rollOut,
	"minReplicas is raised":    grow,
	"exporters are down":       stopExporters,
	"scrapes are lost":         loseScrapes,
	"a pod label changes":      func(w *world, _ *rand.Rand) { w.scrapes.track += "x" },
	"the cluster is renamed":   func(w *world, _ *rand.Rand) { w.scrapes.cluster += "x" },
	"the model is replaced":    func(w *world, _ *rand.Rand) { w.scrapes.model += "x" },
	"a first error is counted": func(w *world, _ *rand.Rand) { w.scrapes.errorsSince = w.second },
	"another tenant arrives":   func(w *world, _ *rand.Rand) { w.scrapes.otherTenant = true },
	"an unused name is denied": func(w *world, _ *rand.Rand) { w.adapter.refusesAMD.Store(true) },
	"Prometheus is down":       stopBackend,
	"the watch breaks":         breakWatch,
	"the adapter restarts":     restartAdapter,
	"the config is reloaded":   func(w *world, _ *rand.Rand) { w.adapter.reload() },
}

// disturbanceNamed also knows one that cannot be mixed with others, since it leaves no pod to spare.
func disturbanceNamed(name string) disturbance {
	if name == "most exporters are down" {
		return stopMostExporters
	}
	return disturbances[name]
}

// spare is how many more servers may be out at once. With a third of them out the rest
// are at 80%. Beyond that they would saturate, and utilization could not show the load.
func (w *world) spare() int {
	healthy := w.where(func(p *pod) bool { return p.takesRequests() && !p.disturbed })
	return len(healthy) - (w.replicas - w.replicas/3)
}

// victims picks some healthy servers, and marks them as disturbed.
func (w *world) victims(random *rand.Rand) []*pod {
	healthy := w.where(func(p *pod) bool { return p.takesRequests() && !p.disturbed })
	random.Shuffle(len(healthy), func(i, j int) { healthy[i], healthy[j] = healthy[j], healthy[i] })
	count := min(1+random.IntN(4), max(0, w.spare()))
	for _, p := range healthy[:count] {
		p.disturbed = true
	}
	return healthy[:count]
}

func failProbes(w *world, random *rand.Rand) {
	for _, p := range w.victims(random) {
		w.update(p, func() { p.setReady(false) })
		w.after(5+random.IntN(180), func() {
			w.update(p, func() { p.setReady(true) })
			p.disturbed = false
		})
	}
}

func restartSidecars(w *world, random *rand.Rand) {
	for _, p := range w.victims(random) {
		w.update(p, func() {
			p.sidecarStarted = time.Time{}
			p.setReady(false)
		})
		w.after(2+random.IntN(20), func() {
			w.update(p, func() {
				p.sidecarStarted = p.now()
				p.setReady(true)
			})
			p.disturbed = false
		})
	}
}

func crash(w *world, random *rand.Rand) {
	for _, p := range w.victims(random) {
		w.update(p, func() {
			p.started = time.Time{}
			p.finished = 0
			p.requestSeconds = 0
			p.setReady(false)
		})
		w.after(1+random.IntN(20), func() { w.startAndLoad(p, func() { p.disturbed = false }) })
	}
}

func evict(w *world, random *rand.Rand, clockError time.Duration) {
	for _, p := range w.victims(random) {
		w.terminate(p)
		w.addServer(clockError, func() {})
	}
}

// killNodes silences pods with their exporters. They are marked unready after 40 s, and replaced after some minutes.
func killNodes(w *world, random *rand.Rand) {
	for _, p := range w.victims(random) {
		p.exporter.down = true
		p.unreachable = true
		w.after(40, func() { w.update(p, func() { p.setReady(false) }) })
		w.after(240, func() {
			w.terminate(p)
			w.addServer(0, func() {})
		})
	}
}

// rollOut replaces every server as a Deployment does, with a surge of a quarter and up to a quarter unavailable.
func rollOut(w *world, random *rand.Rand) {
	isOld := func(p *pod) bool {
		return p.role == server && !p.terminating && p.version != hashOf(w.version)
	}
	if len(w.where(isOld)) > 0 || w.version == versions-1 {
		return // one is under way
	}
	w.version++
	surge := (w.replicas + 3) / 4
	unavailable := random.IntN(w.replicas/4 + 1)

	var reconcile func()
	reconcile = func() {
		for _, p := range w.where(isOld) {
			available := len(w.where((*pod).takesRequests))
			if !p.disturbed && w.spare() > 0 && available > w.replicas-unavailable {
				w.terminate(p)
			}
		}
		old := len(w.where(isOld))
		for len(w.servers()) < w.replicas+min(surge, old) {
			w.addServer(0, func() {})
		}
		if old > 0 {
			w.after(1, reconcile)
		}
	}
	reconcile()
}

func grow(w *world, random *rand.Rand) {
	if w.replicas > w.rightSize {
		return
	}
	for range 1 + random.IntN(w.replicas) {
		w.replicas++
		w.addServer(0, func() {})
	}
}

func stopExporters(w *world, random *rand.Rand) {
	for _, p := range w.victims(random) {
		p.exporter.down = true
		w.after(20+random.IntN(200), func() {
			p.exporter.down = false
			p.disturbed = false
		})
	}
}

// stopMostExporters leaves one exporter up. For a while, its pod gets half the traffic of the others.
func stopMostExporters(w *world, _ *rand.Rand) {
	servers := w.servers()
	for _, p := range servers[1:] {
		p.exporter.down = true
		w.after(500, func() { p.exporter.down = false })
	}
	for second := range 100 {
		w.after(130+second, func() { servers[0].weight -= 0.005 })
		w.after(230+second, func() { servers[0].weight += 0.005 })
	}
}

func loseScrapes(w *world, random *rand.Rand) {
	w.scrapes.lossRate = 0.2
	w.after(30+random.IntN(90), func() { w.scrapes.lossRate = 0 })
}

func stopBackend(w *world, random *rand.Rand) {
	w.adapter.backendDown.Store(true)
	w.after(10+random.IntN(180), func() { w.adapter.backendDown.Store(false) })
}

func breakWatch(w *world, random *rand.Rand) {
	w.api.setBroken(true)
	w.after(20+random.IntN(240), func() { w.api.setBroken(false) })
}

// restartAdapter leaves out a limit that docs/metrics.md gives: a new adapter cannot tell that a node's clock is behind.
func restartAdapter(w *world, _ *rand.Rand) {
	if len(w.where(func(p *pod) bool { return p.clockError < 0 })) == 0 {
		w.adapter.restart()
	}
}

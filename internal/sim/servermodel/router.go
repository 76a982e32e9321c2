package servermodel

import "slices"

// Router sends each request to the server that holds the fewest, as an LLM-aware gateway does.
type Router struct {
	servers []*Server
	// These copy what each server says, so that a search reads little memory.
	inFlight   []int
	nextEvents []float64
	sent       int
}

// Use sets the servers. Send needs at least one. Call it again after anything else has advanced them.
func (r *Router) Use(servers []*Server) {
	r.servers = servers
	r.inFlight = r.inFlight[:0]
	r.nextEvents = r.nextEvents[:0]
	for _, s := range servers {
		r.inFlight = append(r.inFlight, s.InFlight())
		r.nextEvents = append(r.nextEvents, s.nextEvent)
	}
}

// Send takes requests in the order of their arrival.
func (r *Router) Send(request Request) {
	r.advance(request.At)
	chosen := r.leastLoaded()
	r.servers[chosen].Add(request)
	r.note(chosen)
}

// advance brings up to date the servers whose counts have changed by a time.
func (r *Router) advance(until float64) {
	for i, next := range r.nextEvents {
		if next <= until {
			r.servers[i].Advance(until)
			r.note(i)
		}
	}
}

func (r *Router) note(i int) {
	r.inFlight[i] = r.servers[i].InFlight()
	r.nextEvents[i] = r.servers[i].nextEvent
}

// leastLoaded starts to look at another server each time, to spread the ties.
func (r *Router) leastLoaded() int {
	r.sent++
	start := r.sent % len(r.servers)
	fewest := slices.Min(r.inFlight)
	if i := slices.Index(r.inFlight[start:], fewest); i >= 0 {
		return start + i
	}
	return slices.Index(r.inFlight, fewest)
}

package servermodel

import "cmp"

// These are the endpoint picker's defaults.
const (
	// It dispatches while the servers' mean saturation is under 1. A server's is 1 with so long a queue, or so full a cache.
	saturatedQueue, saturatedCache = 5, 0.8
	// mostHeld is the room in its queue, and refresh the seconds between two looks at the servers.
	mostHeld = 5000
	refresh  = 0.05
	// mostPerLook is how many requests it dispatches on one look. It sends one each millisecond, and sees their effect only at the next look.
	mostPerLook = 50
)

// Gateway is the endpoint picker of llm-d and KServe. It is not safe for concurrent use.
type Gateway struct {
	// Timeout is how many seconds it holds a request. With 0, flow control is off: it holds nothing, and refuses only if there is no server.
	Timeout float64
	// IsBlind is set while it cannot read the servers. It then takes them all for saturated.
	IsBlind bool
	// OnShed, if set, is told of each request that no server gets.
	OnShed func(Request)
	// Decoders is set if its servers only read prompts. The caller hands their requests on. It stops while either role is saturated.
	Decoders *Router
	// Faster, if set, makes its own fixed times so many times as short.
	Faster float64

	router Router
	held   []Request
	now    float64
	// These count requests: those that went to a server, and those that were shed with and without any server.
	dispatched, exhausted, unavailable float64
	lastRequest                        float64
}

// Use sets the servers, which may be none. Call it again after anything else has advanced them.
func (g *Gateway) Use(servers []*Server) { g.router.Use(servers) }

// Held returns the requests that wait in it. They must not be changed.
func (g *Gateway) Held() []Request { return g.held }

// Send takes requests in the order of their arrival.
func (g *Gateway) Send(r Request) {
	g.Advance(r.At)
	g.lastRequest = r.At
	switch {
	case g.Timeout == 0 && len(g.router.servers) > 0:
		g.dispatch(r)
	case g.Timeout == 0, len(g.held) >= mostHeld:
		g.shed(r)
	default:
		g.held = append(g.held, r)
		g.dispatchWhatFits()
	}
}

// Advance dispatches and times out requests until the given time.
func (g *Gateway) Advance(until float64) {
	pause := g.shorten(refresh)
	for len(g.held) > 0 && g.now+pause <= until {
		g.now += pause
		g.dispatchWhatFits()
	}
	if len(g.held) == 0 {
		g.now = until
	}
}

func (g *Gateway) shorten(seconds float64) float64 { return seconds / cmp.Or(g.Faster, 1) }

func (g *Gateway) dispatchWhatFits() {
	isSaturated, sent := g.isSaturated(), 0
	for len(g.held) > 0 {
		r := g.held[0]
		switch {
		case g.now-r.At > g.Timeout:
			g.shed(r)
		case isSaturated, sent == mostPerLook:
			return
		default:
			g.dispatch(r)
			sent++
		}
		g.held = g.held[1:]
	}
}

func (g *Gateway) isSaturated() bool {
	return g.router.isSaturated(g.now) || g.Decoders != nil && g.Decoders.isSaturated(g.now) || g.IsBlind
}

func (r *Router) isSaturated(now float64) bool {
	r.advance(now)
	saturation := 0.0
	for _, s := range r.servers {
		saturation += max(float64(len(s.queue))/saturatedQueue, s.gauges.cacheFill/saturatedCache)
	}
	return saturation >= float64(len(r.servers))
}

func (g *Gateway) dispatch(r Request) {
	g.dispatched++
	r.Held = max(0, g.now-r.At)
	r.At += r.Held
	g.router.Send(r)
}

func (g *Gateway) shed(r Request) {
	if len(g.router.servers) == 0 {
		g.unavailable++
	} else {
		g.exhausted++
	}
	if g.OnShed != nil {
		g.OnShed(r)
	}
}

// Restart loses the held requests and the counts.
func (g *Gateway) Restart() {
	for _, r := range g.held {
		g.shed(r)
	}
	g.held = nil
	g.dispatched, g.exhausted, g.unavailable = 0, 0, 0
}

// GatewayReading is one series of a gateway's scrape. ErrorCode is the label of that name, if it has one.
type GatewayReading struct {
	Name, ErrorCode string
	Value           float64
}

// Scrape returns what the picker would report. A series is born with its first request, and that of the queue is deleted after 5 idle minutes.
func (g *Gateway) Scrape() []GatewayReading {
	readable, unreadable := float64(len(g.router.servers)), 0.0
	if g.Decoders != nil {
		readable += float64(len(g.Decoders.servers))
	}
	if g.IsBlind {
		readable, unreadable = 0, readable
	}
	readings := []GatewayReading{{Name: "llm_d_epp_ready_endpoints", Value: readable}}
	for _, counter := range []GatewayReading{
		{Name: "llm_d_epp_request_total", Value: g.dispatched},
		{Name: "llm_d_epp_request_error_total", ErrorCode: "ResourceExhausted", Value: g.exhausted},
		{Name: "llm_d_epp_request_error_total", ErrorCode: "ServiceUnavailable", Value: g.unavailable},
	} {
		if counter.Value > 0 {
			readings = append(readings, counter)
		}
	}
	if g.Timeout == 0 {
		return readings
	}
	readings = append(readings, GatewayReading{Name: "llm_d_epp_flow_control_stale_endpoints", Value: unreadable})
	const idleFlowLife = 300
	hasHadRequest := g.dispatched+g.exhausted+g.unavailable > 0
	if len(g.held) > 0 || hasHadRequest && g.now-g.lastRequest < g.shorten(idleFlowLife) {
		readings = append(readings, GatewayReading{Name: "llm_d_epp_flow_control_queue_size", Value: float64(len(g.held))})
	}
	return readings
}

package servermodel

import (
	"fmt"
	"math"
	"testing"
)

func TestAGatewayKeepsTheQueueFromTheServers(t *testing.T) {
	spec := Large()
	spec.SlowFor = 0
	request := Request{Prompt: 500, Output: 100}
	servers := []*Server{New(spec, 0), New(spec, 0)}
	shed := 0
	g := Gateway{Timeout: 60, OnShed: func(Request) { shed++ }}
	g.Use(servers)
	const seconds = 300
	perSecond := 2 * float64(len(servers)) / spec.Work(request) // twice what they can do
	for request.At = 0; request.At < seconds; request.At += 1 / perSecond {
		g.Send(request)
	}

	if queued := len(servers[0].Queue()) + len(servers[1].Queue()); queued > 2*saturatedQueue+mostPerLook {
		t.Errorf("%d requests wait in the servers", queued)
	}
	if held := float64(len(g.Held())) / perSecond; math.Abs(held-g.Timeout) > 1 {
		t.Errorf("it holds %.0f seconds of arrivals, want as many as its timeout", held)
	}
	if load := g.dispatched / seconds / perSecond; math.Abs(load-0.5) > 0.05 || shed == 0 {
		t.Errorf("it dispatched %.2f of the requests and shed %d, want half and some", load, shed)
	}
}

// The real picker lets 30 to 50 requests go when one place comes free.
func TestAGatewayDispatchesInBursts(t *testing.T) {
	g := Gateway{Timeout: 60}
	for range 200 {
		g.Send(Request{Prompt: 500, Output: 100})
	}
	g.Use([]*Server{New(Large(), 0)})
	g.Advance(refresh)
	if g.dispatched != 50 {
		t.Errorf("it dispatched %g requests on one look, want 50", g.dispatched)
	}
}

func TestAGatewayWithNoServers(t *testing.T) {
	for timeout, want := range map[float64]string{
		0:  "[{llm_d_epp_ready_endpoints  0} {llm_d_epp_request_error_total ServiceUnavailable 1}]",
		60: "[{llm_d_epp_ready_endpoints  0} {llm_d_epp_flow_control_stale_endpoints  0} {llm_d_epp_flow_control_queue_size  1}]",
	} {
		g := Gateway{Timeout: timeout}
		g.Send(Request{At: 1})
		g.Advance(30)
		if got := fmt.Sprint(g.Scrape()); got != want {
			t.Errorf("with a timeout of %g: got %s", timeout, got)
		}
	}
}

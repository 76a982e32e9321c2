package main

import (
	"fmt"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
)

// compareQueues shows the late work and the cost with the queue in each place, beside those of an oracle.
func compareQueues(contests []contest) {
	fmt.Println("| Load | The queue | No goals | With goals | Oracle |\n|---|---|--:|--:|--:|")
	places := []variant{
		{"In the pods", func(*replay.Terms) {}},
		{"In a gateway, for 30 s", func(t *replay.Terms) { t.GatewayTimeout = 30 * time.Second }},
		{"In a gateway, for 60 s", func(t *replay.Terms) { t.GatewayTimeout, t.Patience = time.Minute, time.Minute }},
	}
	for _, c := range contests {
		for _, place := range places {
			withGoals := c.under(variant{change: place.change})
			noGoals := withGoals
			noGoals.terms.Goals = replay.Goals{}
			s := withGoals.scenario()
			cell := func(r replay.Result) string {
				return fmt.Sprintf("%s at %.2f", percent(r.Judged.Late()), r.Judged.Cost())
			}
			printRow(c.name, place.name, cell(s.Run(noGoals.advised())), cell(s.Run(withGoals.advised())), cell(s.RunScaler(newOracle())))
		}
	}
}

// oracle sees the arriving work each second, and needs no scrape and no HPA. It does not know the future.
// It asks for twice the work of the last 5 seconds, and keeps each wish for 5 minutes.
type oracle struct {
	before       float64
	work, wishes recent
}

func newOracle() *oracle { return &oracle{work: recent{limit: 5}, wishes: recent{limit: 5 * minute}} }

func (o *oracle) Scale(_ int, f *replay.Fleet) int {
	o.work.add(f.Offered() - o.before)
	o.before = f.Offered()
	o.wishes.add(2 * o.work.mean(5))
	return roundUp(o.wishes.highest())
}

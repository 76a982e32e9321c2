package serving

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// usualScrape stands in until a signal has shown its own interval.
const usualScrape = 15 * time.Second

// sayHowLong adds the time that is left to a reason that passes by itself.
func (m *Moment) sayHowLong(problem *report.Problem, metric gpu.Metric, s *Subject) {
	scrape := m.scrapeInterval(metric)
	switch gpu.Reason(problem.Reason) {
	case gpu.WarmingUp:
		problem.NextStep = waitFor(m.untilValue(s.Pods, scrape))
	case gpu.Settling:
		problem.NextStep = waitFor(max(scrape, m.untilValue(s.Pods, scrape)))
	case gpu.TooFewSamples:
		problem.NextStep = waitFor(scrape) + "; if this lasts, scrape more often than --max-sample-age"
	}
}

func (m *Moment) scrapeInterval(metric gpu.Metric) time.Duration {
	var slowest time.Duration
	for _, h := range m.state.Snapshot[metric.Signals[0]] {
		slowest = max(slowest, h.ScrapeInterval())
	}
	return cmp.Or(slowest, usualScrape)
}

// untilValue is the time until the newest Ready pod has had two scrapes, and a poll has read them.
func (m *Moment) untilValue(pods []*cluster.Pod, scrape time.Duration) time.Duration {
	var counted gpu.Time
	for _, pod := range pods {
		if pod.State == cluster.Ready {
			counted = max(counted, m.aggregator.ServingPeriod(pod).From)
		}
	}
	return counted.Add(3 * scrape).Sub(m.aggregator.Now)
}

// waitFor rounds up to ten seconds, so that the words in an HPA's condition do not change at every look.
func waitFor(left time.Duration) string {
	if left <= 0 {
		return "wait; its value is late, and within --max-sample-age this message gives the cause"
	}
	return fmt.Sprintf("wait; it should have a value in about %.0f seconds", 10*math.Ceil(left.Seconds()/10))
}

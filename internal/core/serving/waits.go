package serving

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// usualScrape stands in until a signal has shown its own interval.
const usualScrape = 15 * time.Second

// sayHowLong adds the time that is left to a reason that passes by itself.
func (m *Moment) sayHowLong(problem *report.Problem, metric gpu.Metric, s *lookup.Subject) {
	scrape := m.scrapeInterval(m.awaitedSignal(metric, s.Pods))
	switch gpu.Reason(problem.Reason) {
	case gpu.WarmingUp:
		problem.NextStep = m.waitFor(m.untilValue(s.Pods, scrape))
	case gpu.Settling:
		problem.NextStep = m.waitFor(max(scrape, m.untilValue(s.Pods, scrape)))
	case gpu.TooFewSamples:
		problem.NextStep = m.waitFor(scrape) + "; if this lasts, scrape more often than --max-sample-age"
	}
}

// awaitedSignal is the one that a new pod needs. The demand of an LLM server does not wait for the exporter.
func (m *Moment) awaitedSignal(metric gpu.Metric, pods []*cluster.Pod) gpu.Signal {
	if metric.Kind == gpu.Demand && m.RunsLLM(pods) {
		return gpu.Running
	}
	return metric.Signals[0]
}

func (m *Moment) scrapeInterval(signal gpu.Signal) time.Duration {
	var slowest time.Duration
	for _, h := range m.state.Snapshot[signal] {
		slowest = max(slowest, h.ScrapeInterval())
	}
	return cmp.Or(slowest, usualScrape)
}

// untilValue is the time until the newest Ready pod has had two scrapes, and a poll has read them.
// A poll is taken to come as often as a scrape.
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
func (m *Moment) waitFor(left time.Duration) string {
	if left <= 0 {
		return fmt.Sprintf("wait for the next scrape and poll; if no value comes within %s, this message will say why", model.Duration(m.aggregator.Rules.MaxSampleAge))
	}
	return fmt.Sprintf("wait; it should have a value in about %.0f seconds", 10*math.Ceil(left.Seconds()/10))
}

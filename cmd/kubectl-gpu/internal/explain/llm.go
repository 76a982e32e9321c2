package explain

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// tightLatency is a slowdown at which a pod does about a fifth of what it could, or less.
const tightLatency = 1.2

func hasTerms(value report.Value) bool { return value.Terms != nil }

// checkCapacity finds what is wrong with the way an LLM server is measured.
func checkCapacity(findings *show.Findings, m *Metric) {
	if m.onLLMServer {
		misleading := hpa.OnLLMServer[m.info.Signal]
		findings.Add(show.Warning, misleading.Reason, "The pods run an LLM server. "+misleading.Why, "scale on gpu_demand, or add it as a second metric")
	}
	for _, learned := range m.capacities() {
		if learned.LacksTokenSeries && learned.isBusy {
			findings.Add(show.Note, "NoTokenSeries",
				"No tokens are counted for "+show.Some(learned.pods)+", so gpu_demand uses a cautious guess of their speed, and ignores any tpot option.",
				"let Prometheus keep the server's token counter and its latency histogram")
		}
		if demand.Limit(learned.Limit) == demand.ByOption && learned.Peak > learned.Batch {
			findings.Add(show.Warning, "CapacityTooLow",
				fmt.Sprintf("The capacity option is %g, but a pod has run %g requests at once. So gpu_demand reads high.", learned.Batch, learned.Peak),
				"unless you mean to keep batches that small, raise capacity or remove it")
		}
		if demand.Limit(learned.Limit) == demand.ByTarget && learned.TokenSecondsFull < tightLatency*learned.TokenSecondsAlone {
			findings.Add(show.Warning, "TightLatency",
				"The tpot option is barely over the "+seconds(learned.TokenSecondsAlone)+" of a request alone. It allows only tiny batches, and so needs many pods.",
				"raise tpot")
		}
	}
}

// learned is a capacity with the pods that are measured against it.
type learned struct {
	report.Capacity
	pods   []string
	isBusy bool
}

func (m *Metric) capacities() []learned {
	var all []learned
	values := m.podValues()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		if value.Capacity == nil {
			continue
		}
		shared := *value.Capacity
		shared.RequestSeconds = 0 // each pod measures its own
		i := slices.IndexFunc(all, func(known learned) bool { return known.Capacity == shared })
		if i < 0 {
			i = len(all)
			all = append(all, learned{Capacity: shared})
		}
		all[i].pods = append(all[i].pods, name)
		all[i].isBusy = all[i].isBusy || value.Value != nil && *value.Value > 0
	}
	return all
}

var limits = map[demand.Limit]string{
	demand.ByOption:    "That is the capacity option",
	demand.ByArguments: "That is the limit in its arguments",
	demand.ByGateway:   "That is the limit that its gateway publishes",
	demand.ByQueue:     "That many ran while requests waited for room",
	demand.ByCache:     "That many fill the KV cache",
	demand.ByTarget:    "More would be slower than the tpot option",
	demand.ByPeak:      "No queue has shown the limit, so that is a guess from the largest batch",
}

// describeBatch says how large a batch can be, and where and when that was seen.
func describeBatch(c report.Capacity) string {
	text := "one pod can sustain " + show.Count(int(math.Round(c.Batch)), "request") + " at once"
	if c.Engines > 1 {
		text += fmt.Sprintf(" in each of its %d engines", c.Engines)
	}
	text += ". " + cmp.Or(limits[demand.Limit(c.Limit)], "The limit is "+c.Limit)
	if !c.SeenAt.IsZero() {
		text += ", seen " + show.Time(c.SeenAt)
	}
	if c.Inherited {
		text += " on an earlier template"
	}
	return text + "."
}

func describeSource(c report.Capacity) string {
	text := fmt.Sprintf("Learned from %s of %s", show.Count(c.Samples, "scrape"), show.Count(c.Pods, "pod"))
	if c.Card != "" {
		text += " on " + c.Card
	}
	if !c.MeasuredSince.IsZero() {
		text += ", and from measurements since " + show.Time(c.MeasuredSince)
	}
	measured := show.Number(100*c.Confidence, 0)
	if measured == "100" {
		return text + "."
	}
	return fmt.Sprintf("%s. The speed is %s%% measured, and the rest is a cautious guess.", text, measured)
}

func seconds(value float64) string { return show.Amount(&value, gpu.Seconds) }

// describeCapacities says what gpu_demand has learned, from what, and how sure it is.
func (m *Metric) describeCapacities() []string {
	var lines []string
	for _, c := range m.capacities() {
		switch {
		case c.TokensPerSecond == 0 && c.OneStep:
			lines = append(lines, show.Some(c.pods)+": each request ends with its first token. The load comes from the time that they take, and no batch limit matters.")
			lines = append(lines, describeGoal(c.Goal)...)
			continue
		case c.Peak == 0 && c.SeenAt.IsZero() && !c.isBusy:
			lines = append(lines, show.Some(c.pods)+": no request has been seen, so there is nothing to learn from.")
			continue
		}
		lines = append(lines, show.Some(c.pods)+": "+describeBatch(c.Capacity))
		if c.TokensPerSecond > 0 {
			lines = append(lines, fmt.Sprintf("  It then makes %s tokens a second. A token takes %s alone, and %s in that batch.",
				show.Number(c.TokensPerSecond, 0), seconds(c.TokenSecondsAlone), seconds(c.TokenSecondsFull)))
		}
		lines = append(lines, describeGoal(c.Goal)...)
		lines = append(lines, "  "+describeSource(c.Capacity))
	}
	return lines
}

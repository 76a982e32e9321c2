package replay

import (
	"fmt"
	"math"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/autoscale"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/recorded"
)

// trusted, in percent, is how far the model may land from what happened before the user is warned.
const trusted = 15

// span writes a range, or one number if both ends read the same.
func span(format string, r recorded.Range) string {
	low, high := fmt.Sprintf(format, r.Low), fmt.Sprintf(format, r.High)
	if low == high {
		return low
	}
	return low + " to " + high
}

// Rows is the table, with its header. What happened comes first.
func (c *comparison) Rows() [][]string {
	rows := [][]string{{"", "MEAN PODS", "GPU-HOURS", "WITHIN " + c.Goal}}
	if c.Happened.Cost != nil {
		rows[0] = append(rows[0], "COST")
	}
	rows = append(rows, c.Happened.cells("What happened"))
	if c.Present != nil && c.Present.Simulated != nil {
		rows = append(rows, c.Present.Simulated.cells(c.Present.Name+", simulated"))
	}
	return append(rows, c.Ours.cells("The HPA below, simulated"))
}

func (r run) cells(name string) []string {
	within := "not recorded"
	if r.WithinGoalPercent != nil {
		within = span("%.1f%%", *r.WithinGoalPercent)
	}
	cells := []string{name, span("%.1f", r.Pods), span("%.1f", r.GPUHours), within}
	if r.Cost != nil {
		cells = append(cells, span("%.2f", *r.Cost))
	}
	return cells
}

// Headline says what the recommendation would have saved, or spent.
func (c *comparison) Headline() string {
	amount := func(sign float64) string {
		hours := span("%.1f", times(c.SavedGPUHours, sign)) + " GPU-hours"
		if c.Saved == nil {
			return hours
		}
		return fmt.Sprintf("%s (%s)", span("%.2f", times(*c.Saved, sign)), hours)
	}
	percent := times(c.SavedGPUHours, 100/c.Happened.GPUHours.Low)
	switch {
	case math.Abs(percent.Low) < 1 && math.Abs(percent.High) < 1:
		return "The HPA below would have cost about the same."
	case percent.Low >= 0:
		return fmt.Sprintf("The HPA below would have saved %s, or %s.", amount(1), span("%.0f%%", percent))
	case percent.High <= 0:
		return fmt.Sprintf("The HPA below would have run more pods for this load, at a further %s.", amount(-1))
	default:
		return fmt.Sprintf("The load is too uncertain to tell whether the HPA below would have saved anything. The saving is %s.", amount(1))
	}
}

// Trust says how well the model reproduces the present autoscaler. It is empty if there is none.
func (c *comparison) Trust() string {
	check := c.Present
	switch {
	case check == nil:
		return ""
	case check.Simulated == nil:
		return fmt.Sprintf("The model was not checked against %s, because %s.", check.Name, check.WhyNot)
	}
	const sentence = "To check the model, %s was played too. Its GPU-hours are off by %s from what happened, and its size by %.1f pods on average."
	trust := fmt.Sprintf(sentence, check.Name, span("%+.0f%%", *check.OffPercent), *check.OffPods)
	if check.OffPercent.Low > trusted || check.OffPercent.High < -trusted {
		trust += " That is far. Unless the autoscaler has changed in that time, take the simulated rows as rough."
	}
	return trust
}

// summary describes the record.
func (c *comparison) summary() []string {
	source := "the GPUs' utilization"
	if c.past.IsLLM {
		source = "the LLM server's own metrics"
	}
	const sentence = "From %s to %s UTC the load was %s busy pods on average, by %s."
	const minute = "2006-01-02 15:04"
	lines := []string{fmt.Sprintf(sentence, c.From.UTC().Format(minute), c.Until.UTC().Format(minute), span("%.2f", c.Load), source)}
	if c.WhyRange != "" {
		lines = append(lines, "It is only known as a range. "+c.WhyRange)
	}
	if gaps := c.past.timeInGaps(); gaps > 0 {
		const gapSentence = "For %s of that time nothing was recorded: Prometheus had an outage, or the workload had no pods. The comparison leaves that time out, though the HPA below would have kept pods in it."
		lines = append(lines, fmt.Sprintf(gapSentence, autoscale.ShortDuration(gaps)))
	}
	if c.past.Step > time.Minute {
		lines = append(lines, fmt.Sprintf("It was read in steps of %.0f minutes, which hide shorter bursts.", c.past.Step.Minutes()))
	}
	return lines
}

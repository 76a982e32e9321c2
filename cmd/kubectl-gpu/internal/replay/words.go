package replay

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/autoscale"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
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
	rows = append(rows, c.Happened.cells("What happened", false))
	if c.Present != nil && c.Present.Simulated != nil {
		rows = append(rows, c.Present.Simulated.cells(c.Present.Name+", simulated", c.Overload != nil))
	}
	return append(rows, c.Ours.cells("The HPA below, simulated", c.Overload != nil))
}

// cells marks the share within the goal if the run had only a lower bound of the load.
func (r run) cells(name string, isAtItsBest bool) []string {
	within := "not recorded"
	if r.WithinGoalPercent != nil {
		within = span("%.1f%%", *r.WithinGoalPercent)
		if isAtItsBest {
			within = "at most " + within
		}
	}
	cells := []string{name, span("%.1f", r.Pods), span("%.1f", r.GPUHours), within}
	if r.Cost != nil {
		cells = append(cells, span("%.2f", *r.Cost))
	}
	return cells
}

// Headline says what the recommendation would have saved, or spent. An overload or a costly minimum matters more, and comes first.
func (c *comparison) Headline() string {
	var sentences []string
	if c.Overload != nil {
		sentences = append(sentences, c.Overload.String())
	}
	if lower := c.LowerMinimum; lower != nil && lower.SavedGPUHours.Low > 0 {
		const sentence = "The minimum of %d pods is what costs: with --min=%d, the HPA below would have saved %s, or %s."
		sentences = append(sentences, fmt.Sprintf(sentence, lower.From, lower.To, amount(lower.SavedGPUHours, lower.Saved, 1), span("%.0f%%", c.percentOf(lower.SavedGPUHours))))
		return strings.Join(append(sentences, c.saving("With the minimum as it is, it")), " ")
	}
	return strings.Join(append(sentences, c.saving("The HPA below")), " ")
}

func (v *overload) String() string {
	text := fmt.Sprintf("The workload was overloaded for %.0f%% of the time", v.Percent)
	if v.HeldAt > 0 {
		text += ", and held at its maximum of " + show.Count(v.HeldAt, "pod")
	}
	text += ". Its true load may have been higher than the record shows."
	if v.NeededMax > 0 {
		text += fmt.Sprintf(" No autoscaler helps until the maximum is raised: try --max=%d or more.", v.NeededMax)
	}
	return text
}

// amount writes GPU-hours, after their cost if that is known.
func amount(gpuHours recorded.Range, cost *recorded.Range, sign float64) string {
	hours := span("%.1f", times(gpuHours, sign)) + " GPU-hours"
	if cost == nil {
		return hours
	}
	return fmt.Sprintf("%s (%s)", span("%.2f", times(*cost, sign)), hours)
}

func (c *comparison) percentOf(gpuHours recorded.Range) recorded.Range {
	return times(gpuHours, 100/c.Happened.GPUHours.Low)
}

func (c *comparison) saving(subject string) string {
	saved, spent := amount(c.SavedGPUHours, c.Saved, 1), amount(c.SavedGPUHours, c.Saved, -1)
	percent := c.percentOf(c.SavedGPUHours)
	switch {
	case math.Abs(percent.Low) < 1 && math.Abs(percent.High) < 1:
		return subject + " would have cost about the same."
	case percent.Low >= 0:
		return fmt.Sprintf("%s would have saved %s, or %s.", subject, saved, span("%.0f%%", percent))
	case percent.High <= 0:
		return fmt.Sprintf("%s would have run more pods for this load, at a further %s.", subject, spent)
	default:
		return fmt.Sprintf("%s may or may not have saved anything, since the load is uncertain. The saving is %s.", subject, saved)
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
	hours := "are off by " + span("%+.0f%%", *check.OffPercent) + " from"
	if math.Abs(check.OffPercent.Low) < 1 && math.Abs(check.OffPercent.High) < 1 {
		hours = "are within 1% of"
	}
	const sentence = "To check the model, %s was played too. Its GPU-hours %s what happened, and its size differs by %.1f pods on average."
	trust := fmt.Sprintf(sentence, check.Name, hours, *check.OffPods)
	if check.OffPercent.Low > trusted || check.OffPercent.High < -trusted {
		trust += " That is far. Unless the autoscaler has changed in that time, take the simulated rows as rough."
	}
	if check.OffGoalPoints != nil && *check.OffGoalPoints > trusted {
		const warning = " It keeps %s of the requests within the goal, where %s really were, so do not rely on the simulated shares."
		trust += fmt.Sprintf(warning, span("%.1f%%", *check.Simulated.WithinGoalPercent), span("%.1f%%", *c.Happened.WithinGoalPercent))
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
	if found := c.Until.Sub(c.From); found < c.past.asked*9/10 {
		const shortSentence = "Prometheus has the workload's pods for only %s of the last %s (--since)."
		lines = append(lines, fmt.Sprintf(shortSentence, autoscale.ShortDuration(found), autoscale.ShortDuration(c.past.asked)))
	}
	if full := c.past.shareOf(isFull); full > 0 {
		lines = append(lines, fmt.Sprintf("For %.0f%% of the time the pods were full, so the load there is a lower bound.", math.Ceil(100*full)))
	}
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

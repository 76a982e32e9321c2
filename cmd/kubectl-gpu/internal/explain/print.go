package explain

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

func (x *Explanation) print(w io.Writer) {
	if a := x.Autoscaler; a != nil {
		fmt.Fprintf(w, "hpa/%s scales %s: %s now, between %d and %d.\n\n", show.Text(x.Name), show.Text(a.Target), show.Count(a.Replicas, "replica"), a.Min, a.Max)
	}
	for _, gateway := range x.Gateways {
		printGateway(w, gateway)
	}
	for _, m := range x.Metrics {
		m.print(w)
	}
	x.Findings.Print(w)
}

func (m *Metric) print(w io.Writer) {
	title := m.Name
	if m.Options != "" {
		title += "{" + m.Options + "}"
	}
	if m.Target != nil {
		title += ", target " + show.Amount(m.Target, m.Unit)
	}
	fmt.Fprintln(w, show.Text(title))
	switch {
	case m.Rule != nil:
		m.printRule(w)
	case m.Floor != nil:
		m.printFloor(w)
	default:
		m.printDevices(w)
	}
	for _, line := range m.Arithmetic {
		fmt.Fprintln(w, " ", show.Text(line))
	}
	fmt.Fprintln(w)
}

func (m *Metric) printDevices(w io.Writer) {
	rows := [][]string{{"NAME", "VALUE", "DEVICE", "SERIES", "RAW", "SMOOTHED", "COUNTS AS"}}
	var notes []string
	for _, item := range m.Items {
		for _, part := range m.withMembers(item) {
			rows = append(rows, m.rows(part)...)
			notes = append(notes, describe(part.Name, part.Values[m.Name])...)
		}
	}
	if len(rows) > 1 {
		show.Table(w, "  ", rows)
	}
	for _, line := range slices.Concat(notes, m.describeCapacities(), m.describeAttainment()) {
		fmt.Fprintln(w, " ", show.Text(line))
	}
}

func (m *Metric) rows(item report.Item) [][]string {
	value := item.Values[m.Name]
	lead := []string{item.Name, amountOrReason(value.Value, value.Problem, m.Unit)}
	if len(value.Devices) == 0 {
		return [][]string{append(lead, show.None, show.None, show.None, show.None, show.None)}
	}
	unit := m.Unit
	if value.Terms != nil && value.Terms.Basis == report.FromRequests {
		unit = gpu.Requests
	}
	var rows [][]string
	for _, d := range value.Devices {
		raw := show.Amount(d.Raw, unit)
		smoothed := amountOrReason(d.Smoothed, d.Problem, unit)
		rows = append(rows, append(lead, cmp.Or(d.Name, show.None), d.Series, raw, smoothed, countsAs(d)))
		lead = []string{"", ""}
	}
	return rows
}

func amountOrReason(value *float64, problem *report.Problem, unit gpu.Unit) string {
	if problem != nil {
		return "<" + problem.Reason + ">"
	}
	return show.Amount(value, unit)
}

// countsAs lists the adapter's decisions on a device, such as "card, copy, reporting".
func countsAs(d report.Device) string {
	words := slices.DeleteFunc([]string{d.Part, d.Sharing, d.Presence}, func(word string) bool { return word == "" })
	if d.Capped {
		words = append(words, "capped")
	}
	return cmp.Or(strings.Join(words, ", "), show.None)
}

// describe says how a value came about, where the table cannot.
func describe(name string, value report.Value) []string {
	var notes []string
	if value.Terms != nil {
		notes = append(notes, describeTerms(name, value.Terms))
	}
	if value.Value == nil {
		return notes
	}
	if len(value.Pods) > 0 && value.Combine != "" {
		notes = append(notes, fmt.Sprintf("%s: the %s of its pods", name, value.Combine))
	}
	if value.Filled > 0 {
		notes = append(notes, fmt.Sprintf("%s: %s with no value estimated", name, show.Count(value.Filled, "part")))
	}
	if value.SteadyPods > 0 {
		notes = append(notes, fmt.Sprintf("%s: pods have just come or gone, so this is the load of the last steady time, with %s", name, show.Count(value.SteadyPods, "pod")))
	}
	return notes
}

func describeTerms(pod string, t *report.Terms) string {
	busy := "busy " + show.Number(t.Busy, 1) + "% by utilization"
	if t.Basis == report.FromRequests {
		busy = "busy " + show.Number(t.Busy, 1) + "% of what it can sustain"
	}
	if !t.Queue {
		return fmt.Sprintf("%s: %s, and no queue signal", pod, busy)
	}
	return fmt.Sprintf("%s: %s + queue growth %s%% + backlog %s%%", pod, busy, show.Number(t.Growth, 1), show.Number(t.Backlog, 1))
}

// Package explain is "kubectl gpu explain".
package explain

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	kinds := []cluster.Kind{env.HPA, cluster.PodKind, cluster.Deployment, cluster.StatefulSet, cluster.ReplicaSet, cluster.Job}
	command := &cobra.Command{
		Use:               "explain hpa/NAME | pod/NAME | deployment/NAME",
		Short:             "Show where each value comes from or why it is missing, and what the HPA makes of it",
		Example:           "  kubectl gpu explain hpa/gpu-hpa\n  kubectl gpu explain pod/web-0 --metric=gpu_demand --options=capacity=16",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: e.CompleteTarget(kinds...),
	}
	metric := command.Flags().String("metric", "", "Metric of a pod or workload. The default is its HPA's, else gpu_utilization.")
	options := command.Flags().String("options", "", "Options for --metric, such as window=5m,stat=max.")
	format := show.AddFormat(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		target, err := e.ParseTarget(args, kinds...)
		if err != nil {
			return err
		}
		x, err := explainTarget(command.Context(), e, target, *metric, *options)
		if err != nil {
			return err
		}
		if format.Structured() {
			return cmp.Or(show.Encode(e.Out, format, x), x.Findings.Err())
		}
		x.print(e.Out)
		return x.Findings.Err()
	}
	return command
}

func (x *Explanation) print(w io.Writer) {
	if a := x.Autoscaler; a != nil {
		fmt.Fprintf(w, "hpa/%s scales %s: %s now, between %d and %d.\n\n", show.Text(x.Name), show.Text(a.Target), show.Count(a.Replicas, "replica"), a.Min, a.Max)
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
	rows := [][]string{{"NAME", "VALUE", "DEVICE", "SERIES", "RAW", "SMOOTHED"}}
	var notes []string
	for _, item := range m.Items {
		for _, part := range append([]report.Item{item}, item.Values[m.Name].Pods...) {
			rows = append(rows, m.rows(part)...)
			if terms := part.Values[m.Name].Terms; terms != nil {
				notes = append(notes, describeTerms(part.Name, terms))
			}
		}
	}
	if len(rows) > 1 {
		show.Table(w, "  ", rows)
	}
	for _, line := range append(notes, m.Arithmetic...) {
		fmt.Fprintln(w, " ", show.Text(line))
	}
	fmt.Fprintln(w)
}

func (m *Metric) rows(item report.Item) [][]string {
	value := item.Values[m.Name]
	lead := []string{item.Name, amountOrReason(value.Value, value.Problem, m.Unit)}
	if len(value.Devices) == 0 {
		return [][]string{lead}
	}
	unit := m.Unit
	if value.Terms != nil && value.Terms.Basis == "requests" {
		unit = gpu.Requests
	}
	var rows [][]string
	for _, d := range value.Devices {
		rows = append(rows, append(lead, cmp.Or(d.Name, show.None), d.Series, show.Amount(d.Raw, unit), amountOrReason(d.Smoothed, d.Problem, unit)))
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

func describeTerms(pod string, t *report.Terms) string {
	if !t.Queue {
		return fmt.Sprintf("%s: busy %s%% by %s, and no queue signal", pod, show.Number(t.Busy, 1), t.Basis)
	}
	return fmt.Sprintf("%s: busy %s%% by %s + queue growth %s%% + backlog %s%%", pod, show.Number(t.Busy, 1), t.Basis, show.Number(t.Growth, 1), show.Number(t.Backlog, 1))
}

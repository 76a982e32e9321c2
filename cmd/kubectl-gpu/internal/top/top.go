// Package top is "kubectl gpu top".
package top

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

const refresh = 5 * time.Second

type options struct {
	*env.Env
	request       report.Request
	format        *show.Format
	allNamespaces bool
	sortBy        string
	window        time.Duration
	watch         bool
}

var listable = append(kinds.WithRole[cluster.Kind](kinds.Pod, kinds.Node, kinds.Replicas, kinds.Batch, kinds.Mixed), env.AnyKind)

var sortKeys = map[string]string{"utilization": gpu.UtilizationMetric, "demand": gpu.DemandMetric, "memory": gpu.MemoryUsedMetric, "temperature": gpu.TemperatureMetric}

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	o := &options{Env: e}
	command := &cobra.Command{
		Use:       "top pods|nodes|deployments|KIND [NAME]",
		Short:     "Show GPU utilization, demand, memory and temperature",
		Example:   "  kubectl gpu top pods -A --sort-by=utilization\n  kubectl gpu top nodes --window=10m --watch",
		Args:      cobra.MaximumNArgs(2),
		ValidArgs: []string{"pods", "nodes", "deployments", "statefulsets", "jobs"},
		RunE: func(command *cobra.Command, args []string) error {
			if err := o.complete(args); err != nil {
				return err
			}
			return o.run(command.Context())
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List all namespaces.")
	flags.StringVarP(&o.request.LabelSelector, "selector", "l", "", "Label selector to filter on.")
	flags.StringVar(&o.sortBy, "sort-by", "name", "Sort by name, utilization, demand, memory or temperature.")
	flags.DurationVar(&o.window, "window", 0, "Window to smooth over and to draw. The default is the adapter's.")
	flags.BoolVarP(&o.watch, "watch", "w", false, "Refresh every 5 seconds.")
	o.format = show.AddFormat(command, "wide", "name")
	o.format.AddNoHeaders(command)
	env.Choices(command, "sort-by", "name", "utilization", "demand", "memory", "temperature")
	return command
}

func (o *options) complete(args []string) error {
	word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	target, err := o.ParseKind(cmp.Or(word, "pods"), listable...)
	if err != nil {
		return err
	}
	if o.sortBy != "name" && sortKeys[o.sortBy] == "" {
		return fmt.Errorf("cannot sort by %q: choose from name, utilization, demand, memory, temperature", o.sortBy)
	}
	if name != "" && o.request.LabelSelector != "" {
		return errors.New("give a name or a selector, not both")
	}
	r := &o.request
	r.Kind, r.Name, r.Metrics = target.Request().Kind, name, []string{gpu.UtilizationMetric, gpu.MemoryUsedMetric, gpu.TemperatureMetric}
	if o.format.Structured() || o.format.String() == "wide" {
		r.Metrics = append(r.Metrics, gpu.MemoryUtilizationMetric, gpu.PowerMetric)
	}
	if o.window != 0 {
		r.Options = "window=" + o.window.String()
	}
	if target.Kind == cluster.Node {
		r.Metrics = append(r.Metrics, gpu.CountMetric, gpu.AllocatedMetric)
		return nil
	}
	r.Metrics = append(r.Metrics, gpu.DemandMetric)
	if !o.allNamespaces {
		r.Namespace, err = o.Namespace()
	}
	return err
}

func (o *options) run(ctx context.Context) error {
	if !o.watch {
		return o.once(ctx)
	}
	for {
		if err := o.once(ctx); err != nil && ctx.Err() == nil {
			fmt.Fprintln(o.ErrOut, "error:", show.Lines(err.Error()))
		}
		select {
		case <-time.After(refresh):
		case <-ctx.Done():
			return nil
		}
		switch {
		case o.format.String() == "yaml":
			fmt.Fprintln(o.Out, "---")
		case show.Terminal(o.Out) && !o.format.Structured():
			fmt.Fprint(o.Out, "\x1b[H\x1b[2J")
		default:
			fmt.Fprintln(o.Out)
		}
	}
}

func (o *options) once(ctx context.Context) error {
	result, err := o.Report(ctx, o.request)
	if err != nil {
		return err
	}
	if o.request.Name != "" && len(result.Items) == 0 {
		return fmt.Errorf("%s %q not found", strings.ToLower(o.request.Kind), o.request.Name)
	}
	if o.request.Name == "" {
		result.Items = slices.DeleteFunc(result.Items, o.hasNoGPU(ctx))
	}
	slices.SortStableFunc(result.Items, func(a, b report.Item) int { return cmp.Compare(o.sortKey(b), o.sortKey(a)) })
	switch {
	case o.format.Structured():
		err = show.Encode(o.Out, o.format, result)
	case len(result.Items) == 0 && o.request.Namespace != "":
		fmt.Fprintf(o.ErrOut, "No resources with GPUs found in %s namespace.\n", show.Text(o.request.Namespace))
	case len(result.Items) == 0:
		fmt.Fprintln(o.ErrOut, "No resources with GPUs found.")
	case o.format.String() == "name":
		for _, item := range result.Items {
			fmt.Fprintln(o.Out, show.Text(strings.ToLower(o.request.Kind)+"/"+item.Name))
		}
	default:
		show.Table(o.Out, "", o.format.WithHeaders(o.rows(result)))
	}
	if problem := result.Adapter.Problem; problem != nil && err == nil {
		return fmt.Errorf("%s; %s", problem.Cause, problem.NextStep)
	}
	return err
}

// hasNoGPU keeps a GPU node whose exporter is silent in the list, if the user may list nodes.
func (o *options) hasNoGPU(ctx context.Context) func(report.Item) bool {
	gpuNodes := map[string]bool{}
	if client, err := o.Client(); err == nil && o.request.Kind == string(cluster.Node) {
		if nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"}); err == nil {
			for i := range nodes.Items {
				gpuNodes[nodes.Items[i].Name] = cluster.HasGPU(nodes.Items[i].Status.Capacity)
			}
		}
	}
	return func(item report.Item) bool {
		if item.Kind == string(cluster.Node) {
			return item.Values[gpu.CountMetric].Value == nil && !gpuNodes[item.Name]
		}
		return !item.WantsGPU && item.Values[gpu.UtilizationMetric].Value == nil
	}
}

func (o *options) sortKey(item report.Item) float64 {
	return *cmp.Or(item.Values[sortKeys[o.sortBy]].Value, new(math.Inf(-1)))
}

func (o *options) rows(result *report.Report) [][]string {
	type column struct {
		heading string
		shown   bool
		cell    func(report.Item) string
	}
	amount := func(metric string, unit gpu.Unit) func(report.Item) string {
		return func(item report.Item) string { return show.Amount(item.Values[metric].Value, unit) }
	}
	kind, wide := cluster.Kind(o.request.Kind), o.format.String() == "wide"
	columns := []column{
		{"NAMESPACE", o.allNamespaces && kind.Namespaced(), func(item report.Item) string { return item.Namespace }},
		{"NAME", true, func(item report.Item) string { return item.Name }},
		{"GPUS", kind != cluster.Node, devices},
		{"GPUS", kind == cluster.Node, amount(gpu.CountMetric, gpu.Devices)},
		{"ALLOCATED", kind == cluster.Node, amount(gpu.AllocatedMetric, gpu.Devices)},
		{"UTILIZATION", true, amount(gpu.UtilizationMetric, gpu.Percent)},
		{"TREND", true, func(item report.Item) string { return show.Sparkline(item.Values[gpu.UtilizationMetric].History) }},
		{"MEMORY", true, amount(gpu.MemoryUsedMetric, gpu.Bytes)},
		{"MEMORY%", wide, amount(gpu.MemoryUtilizationMetric, gpu.Percent)},
		{"TEMP", true, amount(gpu.TemperatureMetric, gpu.Celsius)},
		{"POWER", wide, amount(gpu.PowerMetric, gpu.Watts)},
		{"NODE", wide && kind == cluster.PodKind, func(item report.Item) string { return cmp.Or(item.Node, show.None) }},
		{"DEMAND", kind != cluster.Node, amount(gpu.DemandMetric, gpu.Percent)},
		{"DATA-AGE", true, func(item report.Item) string { return age(item.Values[gpu.UtilizationMetric], result.Time) }},
	}
	rows := make([][]string, 1+len(result.Items))
	for _, c := range columns {
		if c.shown {
			rows[0] = append(rows[0], c.heading)
			for i, item := range result.Items {
				rows[i+1] = append(rows[i+1], c.cell(item))
			}
		}
	}
	return rows
}

func devices(item report.Item) string {
	if n := max(item.Values[gpu.UtilizationMetric].GPUs, item.Values[gpu.MemoryUsedMetric].GPUs); n > 0 {
		return fmt.Sprint(n)
	}
	return show.None
}

// age gives way to the reason where there is no value.
func age(value report.Value, now time.Time) string {
	if value.Problem != nil {
		return "<" + value.Problem.Reason + ">"
	}
	return max(0, now.Sub(value.Time)).Round(time.Second).String()
}

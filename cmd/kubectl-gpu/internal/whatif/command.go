// Package whatif is "kubectl gpu replay".
package whatif

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/backend"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

var metrics = []string{gpu.UtilizationMetric, gpu.DemandMetric, gpu.WaitingMetric}

type options struct {
	*env.Env
	workload env.Target
	backend  backend.Flags
	since    time.Duration
	file     string

	terms          replay.Terms
	only           replay.Policy
	meanPods       float64
	capacity, gpus int
	price, maxLate float64
	report         string
	format         *show.Format
}

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	kinds := []cluster.Kind{cluster.Deployment, cluster.StatefulSet}
	command := &cobra.Command{
		Use:   "replay [deployment/NAME] (--trace FILE | --prometheus-url URL)",
		Short: "Simulate autoscalers on a history of load, and recommend one",
		Long: "Simulate autoscalers on a history of load, and recommend one. It needs no cluster.\n\n" +
			"Metric, window and target are searched, except those that you set.",
		Example:           "  kubectl gpu replay --trace requests.csv --capacity=16 --price=2.50 --report=replay.html\n  kubectl gpu replay deployment/web --prometheus-url=http://localhost:9090 --since=24h",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: e.CompleteTarget(kinds...),
	}
	o := &options{Env: e, terms: replay.DefaultTerms(), format: show.AddFormat(command, "wide")}
	flags := command.Flags()
	flags.StringVar(&o.file, "trace", "", "CSV file, gzipped or not, of requests, of per-pod utilization, or of time and load. - reads standard input.")
	flags.DurationVar(&o.since, "since", 24*time.Hour, "How much history to read from Prometheus.")
	flags.Float64Var(&o.meanPods, "mean-pods", 0, "Scale the load to keep so many pods busy on average. The default is 10 for requests, and otherwise as recorded.")
	flags.DurationVar(&o.terms.ColdStart, "cold-start", o.terms.ColdStart, "Time from a pod's creation until it serves.")
	flags.DurationVar(&o.terms.LateAfter, "late-after", o.terms.LateAfter, "Wait from which work is late.")
	flags.IntVar(&o.capacity, "capacity", 1, "Requests that one pod runs at once. Above 1 it is an LLM server, as fast as a 70B model on eight H100s.")
	flags.IntVar(&o.terms.Min, "min", o.terms.Min, "Fewest replicas.")
	flags.IntVar(&o.terms.Max, "max", o.terms.Max, "Most replicas.")
	flags.IntVar(&o.gpus, "gpus-per-pod", 1, "GPUs that each pod holds.")
	flags.Float64Var(&o.price, "price", 0, "Price of a GPU-hour.")
	flags.Float64Var(&o.maxLate, "max-late", 5, "Percent of work that may be late in the recommendation.")
	flags.StringVar(&o.only.Metric, "metric", "", "Try only this metric: "+strings.Join(metrics, ", ")+".")
	flags.DurationVar(&o.only.Window, "window", 0, "Try only this window.")
	flags.Float64Var(&o.only.Target, "target", 0, "Try only this target, with --metric.")
	flags.StringVar(&o.report, "report", "", "Write one self-contained HTML page here.")
	o.backend.AddTo(flags)
	env.Choices(command, "metric", metrics...)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		o.workload = env.Target{Kind: cluster.Deployment, Namespace: *e.Flags.Namespace, Name: "gpu-workload"}
		if len(args) > 0 {
			o.workload, err = e.ParseTarget(args, kinds...)
		}
		if err = errors.Join(err, o.check(len(args) > 0)); err != nil {
			return err
		}
		return o.run(command.Context())
	}
	return command
}

func (o *options) check(named bool) error {
	var problems []error
	want := func(ok bool, message string) {
		if !ok {
			problems = append(problems, errors.New(message))
		}
	}
	t := o.terms
	want((o.file == "") != (o.backend.URL == ""), "give either --trace FILE, or a workload and --prometheus-url")
	want(named || o.backend.URL == "", "name the workload whose history to read, such as deployment/NAME")
	want(o.since > 0 && t.ColdStart >= 0 && t.LateAfter >= 0, "--since must be positive, and --cold-start and --late-after not negative")
	want(o.capacity >= 1 && o.gpus >= 1, "--capacity and --gpus-per-pod must be at least 1")
	want(t.Min >= 1 && t.Max >= t.Min && t.Max <= 10_000, "--min must be at least 1, and --max from there to 10000")
	want(o.meanPods >= 0 && o.price >= 0 && o.price < 1e12 && o.maxLate >= 0 && o.maxLate <= 100, "--mean-pods and --price must not be negative, and --max-late is from 0 to 100")
	want(o.only.Metric == "" || slices.Contains(metrics, o.only.Metric), "--metric must be one of "+strings.Join(metrics, ", "))
	want(o.only.Target == 0 || o.only.Target >= 0.001 && o.only.Target <= 1e9 && o.only.Metric != "", "--target must be positive, and goes with --metric")
	want(o.only.Window >= 0 && o.only.Window <= aggregator.DefaultRules().MaxWindow && o.only.Window%time.Second == 0, "--window must be whole seconds, up to 15m")
	return errors.Join(problems...)
}

func (o *options) run(ctx context.Context) error {
	history, err := o.load(ctx)
	if err != nil {
		return err
	}
	if history.Requests != nil && o.meanPods == 0 {
		o.meanPods = 10
		fmt.Fprintln(o.ErrOut, "Requests do not say how fast a pod is, so they are scaled to keep 10 pods busy. Set --mean-pods to your own figure.")
	}
	if o.meanPods > 0 {
		history.ScaleTo(o.meanPods)
	}
	if mean := history.Mean(); !(mean <= float64(o.terms.Max)) {
		return fmt.Errorf("the load keeps %.4g pods busy on average, more than --max=%d: raise that, or if the load is in another unit, set --mean-pods", mean, o.terms.Max)
	}
	if o.capacity > 1 {
		o.terms.Server = servermodel.Large()
		o.terms.Server.MaxBatch = o.capacity
		o.terms.TellsCapacity = true
	}
	scenario, err := replay.NewScenario(history, o.terms, 0)
	if err != nil {
		return err
	}
	policies := o.policies()
	results, err := scenario.RunAll(ctx, policies, o.progress(len(policies)))
	if err != nil {
		return err
	}
	outcome := o.summarize(history, results)
	if o.format.Structured() {
		err = show.Encode(o.Out, o.format, outcome)
	} else {
		err = o.print(outcome)
	}
	if err == nil && o.report != "" {
		err = writePage(o.report, outcome)
	}
	return err
}

func (o *options) load(ctx context.Context) (*trace.Trace, error) {
	switch o.file {
	case "":
		o.backend.Timeout = cmp.Or(o.backend.Timeout, 2*time.Minute)
		setup, err := o.backend.Load()
		if err != nil {
			return nil, err
		}
		return readHistory(ctx, setup, o.workload, o.since)
	case "-":
		return trace.Read(o.In)
	default:
		return trace.ReadFile(o.file)
	}
}

func (o *options) policies() (policies []replay.Policy) {
	for _, metric := range metrics {
		windows, targets := replay.Windows(), replay.Targets(metric)
		if o.only.Window != 0 {
			windows = []time.Duration{o.only.Window}
		}
		if o.only.Target != 0 {
			targets = []float64{o.only.Target}
		}
		if o.only.Metric == "" || o.only.Metric == metric {
			policies = append(policies, replay.Grid(metric, windows, targets)...)
		}
	}
	return policies
}

func (o *options) progress(total int) func(int) {
	const width = 30
	return func(done int) {
		if filled := width * done / total; show.Terminal(o.ErrOut) {
			fmt.Fprintf(o.ErrOut, "\r[%s%s] %d of %d policies", strings.Repeat("#", filled), strings.Repeat(" ", width-filled), done, total)
			if done == total {
				fmt.Fprint(o.ErrOut, "\r\x1b[K")
			}
		}
	}
}

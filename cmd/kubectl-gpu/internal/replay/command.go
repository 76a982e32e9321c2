// Package replay is "kubectl gpu replay".
package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/setup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

var metrics = []string{gpu.UtilizationMetric, gpu.DemandMetric, gpu.WaitingMetric}

type options struct {
	*env.Env
	workload env.Target
	backend  setup.Flags
	since    env.Since
	flags    *pflag.FlagSet
	file     string

	terms          replay.Terms
	only           replay.Policy
	meanPods       float64
	capacity, gpus int
	// guessesCapacity is set if the capacity is only the most that was seen. The HPA must then learn it.
	guessesCapacity bool
	forecast        bool
	price, maxLate  float64
	report          string
	format          *show.Format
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
	o.flags, o.since = flags, env.Since(24*time.Hour)
	flags.StringVar(&o.file, "trace", "", "File of requests, of per-pod utilization, or of time and load: CSV, a Grafana panel's CSV, a Prometheus range query's JSON, or a JSON access log. - reads standard input.")
	flags.Var(&o.since, "since", "How much history to read from Prometheus.")
	flags.Float64Var(&o.meanPods, "mean-pods", 0, "Scale the load to keep so many pods busy on average. The default is 10 for requests, and otherwise as recorded.")
	flags.DurationVar(&o.terms.ColdStart, "cold-start", o.terms.ColdStart, "Time from a pod's creation until it serves. The default is that of the named workload's pods, if they can be read.")
	flags.DurationVar(&o.terms.LateAfter, "late-after", o.terms.LateAfter, "Wait from which work is late.")
	flags.IntVar(&o.capacity, "capacity", 1, "Requests that one pod runs at once. Above 1 it is an LLM server, as fast as a 70B model on eight H100s.")
	flags.IntVar(&o.terms.Min, "min", o.terms.Min, "Fewest replicas.")
	flags.IntVar(&o.terms.Max, "max", o.terms.Max, "Most replicas.")
	flags.IntVar(&o.gpus, "gpus-per-pod", 1, "GPUs that each pod holds.")
	flags.Float64Var(&o.price, "price", 0, "Price of a GPU-hour.")
	flags.Float64Var(&o.maxLate, "max-late", 5, "Percent of work that may be late in the recommendation.")
	flags.StringVar(&o.only.Metric, "metric", "", "Try only this metric: "+strings.Join(metrics, ", ")+".")
	flags.DurationVar(&o.only.Window, "window", 0, "Try only this window.")
	var target show.Target
	flags.Var(&target, "target", "Try only this target, with --metric.")
	flags.BoolVar(&o.forecast, "forecast", false, "Also try a floor from past days, against a longer scale-down window. It needs four days of history.")
	flags.StringVar(&o.report, "report", "", "Write one self-contained HTML page here.")
	o.backend.AddTo(flags)
	env.Choices(command, "metric", metrics...)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		o.only.Target = target.Value
		o.workload = env.Target{Kind: cluster.Deployment, Namespace: *e.Flags.Namespace, Name: "gpu-workload"}
		if len(args) > 0 {
			o.workload, err = e.ParseTarget(args, kinds...)
		}
		if err = errors.Join(err, o.check(len(args) > 0)); err != nil {
			return err
		}
		if len(args) > 0 {
			o.readColdStart(command.Context())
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
	want(t.ColdStart >= 0 && t.LateAfter >= 0, "--cold-start and --late-after must not be negative")
	want(o.capacity >= 1 && o.gpus >= 1, "--capacity and --gpus-per-pod must be at least 1")
	want(t.Min >= 1 && t.Max >= t.Min && t.Max <= 10_000, "--min must be at least 1, and --max from there to 10000")
	want(o.meanPods >= 0 && o.price >= 0 && o.price < 1e12 && o.maxLate >= 0 && o.maxLate <= 100, "--mean-pods and --price must not be negative, and --max-late is from 0 to 100")
	want(o.only.Metric == "" || slices.Contains(metrics, o.only.Metric), "--metric must be one of "+strings.Join(metrics, ", "))
	want(o.only.Target == 0 || o.only.Target >= 0.001 && o.only.Target <= 1e9 && o.only.Metric != "", "--target must be positive, and goes with --metric")
	want(o.only.Window >= 0 && o.only.Window <= timing.Default().MaxWindow && o.only.Window%time.Second == 0, "--window must be whole seconds, up to 15m")
	return errors.Join(problems...)
}

func (o *options) run(ctx context.Context) error {
	history, err := o.load(ctx)
	if err != nil {
		return err
	}
	if o.forecast && history.Duration() < 4*24*time.Hour {
		return fmt.Errorf("--forecast needs four days of history, and this has %.1f days", history.Duration().Hours()/24)
	}
	if o.capacity > 1 {
		o.terms.Server = servermodel.Large()
		o.terms.Server.MaxBatch = o.capacity
		o.terms.TellsCapacity = !o.guessesCapacity
	}
	scenario, err := replay.NewScenario(history, o.terms, 0)
	if err != nil {
		return err
	}
	results, err := o.play(ctx, scenario, o.policies())
	if err != nil {
		return err
	}
	outcome := o.summarize(history, results)
	if o.forecast {
		if err := o.tryForecast(ctx, scenario, outcome); err != nil {
			return err
		}
	}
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

func (o *options) policies() (policies []replay.Policy) {
	windows := replay.Windows()
	if o.only.Window != 0 {
		windows = []time.Duration{o.only.Window}
	}
	for _, metric := range metrics {
		if o.only.Metric == "" || o.only.Metric == metric {
			policies = append(policies, replay.Grid(metric, windows, o.targets(metric))...)
		}
	}
	return policies
}

func (o *options) targets(metric string) []float64 {
	if o.only.Target != 0 {
		return []float64{o.only.Target}
	}
	return replay.Targets(metric)
}

func (o *options) play(ctx context.Context, scenario *replay.Scenario, policies []replay.Policy) ([]replay.Result, error) {
	return scenario.RunAll(ctx, policies, func(done int) { show.Progress(o.ErrOut, done, len(policies), "policies") })
}

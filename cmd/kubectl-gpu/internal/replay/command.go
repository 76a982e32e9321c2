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
	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/sizing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/setup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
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

	// present and template are what the cluster has now, as far as it can be read.
	present  autoscaler
	template *corev1.PodTemplateSpec
	// readAutoscalers is set if the cluster said whether there is one, and readColdStart if the pods showed their start time.
	readAutoscalers, readColdStart bool
	// goals are the present autoscaler's options for latency, and goalQuery is what they mean.
	goals     map[string]string
	goalQuery rollup.Query
	// advice is nil if the policies are searched.
	advice *sizing.Advice

	terms          replay.Terms
	only           replay.Policy
	meanPods       float64
	capacity, gpus int
	// guessesCapacity is set if the capacity is only bounded. The HPA must then learn it.
	guessesCapacity bool
	forecast        bool
	price, maxLate  float64
	report          string
	format          *show.Format
}

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	command := &cobra.Command{
		Use:   "replay [hpa/NAME | scaledobject/NAME | KIND/NAME] (--trace FILE | --prometheus-url URL)",
		Short: "Simulate autoscalers on a history of load, and recommend one",
		Long: "Simulate autoscalers on a history of load, and recommend one. It needs no adapter, and no cluster.\n\n" +
			"With --prometheus-url, it sets what happened against the HPA that kubectl gpu autoscale would write.\n" +
			"With --trace, -o wide or any of --metric, --window, --mean-pods and --forecast, it searches the metric, window and target that you do not set.",
		Example:           "  kubectl gpu replay hpa/chat --prometheus-url=http://localhost:9090 --since=7d --price=2.50 --report=replay.html\n  kubectl gpu replay --trace requests.csv --capacity=16",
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
	flags.IntVar(&o.terms.Min, "min", o.terms.Min, "Fewest replicas. With --prometheus-url, the default is that of the present autoscaler.")
	flags.IntVar(&o.terms.Max, "max", o.terms.Max, "Most replicas. With --prometheus-url, the default is that of the present autoscaler.")
	flags.IntVar(&o.gpus, "gpus-per-pod", 1, "GPUs that each pod holds. With --prometheus-url, the default is as recorded.")
	flags.Var((*price)(&o.price), "price", "Price of a GPU-hour.")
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
			err = o.findWorkload(command.Context(), args)
		}
		if err = errors.Join(err, o.check(len(args) > 0)); err != nil {
			return err
		}
		if len(args) > 0 {
			o.readCluster(command.Context())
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
	if maxIsRead := o.backend.URL != "" || o.present.exists(); maxIsRead && !o.flags.Changed("max") {
		t.Max = t.Min // takeBounds will set one that is no lower
	}
	want((o.file == "") != (o.backend.URL == ""), "give either --trace FILE, or a workload and --prometheus-url")
	want(named || o.backend.URL == "", "name the workload whose history to read, such as hpa/NAME or deployment/NAME")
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
	history, p, err := o.load(ctx)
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
	var results []replay.Result
	if o.searches() {
		results, err = o.play(ctx, scenario, o.policies())
	} else {
		results, err = o.playAdvice(ctx, scenario, p)
	}
	if err != nil {
		return err
	}
	outcome := o.summarize(history, results)
	if o.forecast {
		if err := o.tryForecast(ctx, scenario, outcome); err != nil {
			return err
		}
	}
	if p != nil && o.meanPods == 0 {
		if outcome.Comparison, err = o.compare(scenario, p, outcome.best); err != nil {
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

// load returns the load to play. The past is nil for a trace file.
func (o *options) load(ctx context.Context) (*trace.Trace, *past, error) {
	if o.file != "" {
		history, err := o.readTrace()
		return history, nil, err
	}
	o.takeGoals()
	p, err := o.readPast(ctx)
	if err != nil {
		return nil, nil, err
	}
	history := p.trace(highLoad)
	o.adopt(p)
	if o.meanPods > 0 {
		fmt.Fprintln(o.ErrOut, "--mean-pods changes the load, so it is not compared with what happened.")
	}
	if o.meanPods > 0 && history.Mean() > 0 {
		history.ScaleTo(o.meanPods)
	}
	return history, p, nil
}

// searches is false if the HPA is to follow from the workload's own past.
func (o *options) searches() bool {
	return o.file != "" || o.only != replay.Policy{} || o.forecast || o.meanPods > 0 || o.format.String() == "wide"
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

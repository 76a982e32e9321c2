package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/autoscale"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/sizing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// outcome is the command's result, and its JSON.
type outcome struct {
	Seconds  int     `json:"seconds"`
	MeanPods float64 `json:"meanPods"`
	PeakPods float64 `json:"peakPods"`
	// LowerBoundPercent is the part of the history in which the true load may have been higher.
	LowerBoundPercent float64 `json:"lowerBoundPercent"`
	Policies          []row   `json:"policies"`
	Recommended       row     `json:"recommended"`
	// Met is false if no policy kept within --max-late.
	Met bool             `json:"met"`
	HPA autoscale.Object `json:"hpa"`
	// Forecast is set with --forecast.
	Forecast *trial `json:"forecast,omitempty"`
	// Comparison is set with --prometheus-url, unless --mean-pods changes the load.
	Comparison *comparison `json:"comparison,omitempty"`

	best    replay.Result
	history *trace.Trace
	terms   replay.Terms
	maxLate float64
	advice  *sizing.Advice
	// guessesColdStart is set if neither the pods nor the user gave the start time.
	guessesColdStart bool
	// leaders are the recommendation for each metric alone.
	leaders []row
}

type row struct {
	Metric      string   `json:"metric"`
	Window      string   `json:"window"`
	Target      float64  `json:"target"`
	GPUHours    float64  `json:"gpuHours"`
	Cost        *float64 `json:"cost,omitempty"`
	LatePercent float64  `json:"latePercent"`
	Events      int      `json:"scalingEvents"`
	// These are 90th percentiles, for an LLM server.
	FirstTokenSeconds float64 `json:"firstTokenSeconds,omitempty"`
	PerTokenSeconds   float64 `json:"perTokenSeconds,omitempty"`

	timeline []replay.Point
	// efficient is set if no other policy is both cheaper and less late.
	efficient bool
}

func (r row) String() string {
	return fmt.Sprintf("%s over %s, target %g", r.Metric, r.Window, r.Target)
}

func (o *options) rowOf(result replay.Result) row {
	r := row{
		Metric:      result.Metric,
		Window:      autoscale.ShortDuration(result.Window),
		Target:      result.Target,
		Events:      result.Events,
		GPUHours:    result.PodHours * float64(o.gpus),
		LatePercent: 100 * result.Late,
		timeline:    result.Timeline,
	}
	if o.terms.Server.Batches() {
		r.FirstTokenSeconds = result.FirstToken
		r.PerTokenSeconds = result.TokenTime
	}
	if o.price > 0 {
		r.Cost = new(r.GPUHours * o.price)
	}
	return r
}

func (o *options) hpaOf(result replay.Result) autoscale.Object {
	options := map[string]string{}
	if o.advice != nil {
		maps.Copy(options, o.goals)
	} else {
		options["window"] = autoscale.ShortDuration(result.Window)
	}
	metric, _ := gpu.LookupMetric(result.Metric)
	// A limit that was read from the past is one that the adapter finds by itself.
	if rollup.FormulaOf(metric).TakesCapacity && o.terms.TellsCapacity && o.flags.Changed("capacity") {
		options["capacity"] = strconv.Itoa(o.capacity)
	}
	plan := &autoscale.Plan{
		Workload: o.workload,
		Metrics:  []autoscale.Metric{{Name: result.Metric, Target: result.Target, Options: options}},
		Lead:     result.Lead,
		Min:      int32(o.terms.Min),
		Max:      int32(o.terms.Max),
	}
	if o.advice != nil {
		plan.Behavior = autoscale.BehaviorOf(*o.advice)
	}
	object := plan.HPA()
	if o.present.hpa != nil && o.present.scaled == nil {
		object.SetName(o.present.hpa.Name) // so that it replaces that one, and does not fight it
	}
	return object
}

func (o *options) summarize(history *trace.Trace, results []replay.Result) *outcome {
	frontier := replay.Frontier(results)
	toRow := func(result replay.Result) row {
		r := o.rowOf(result)
		r.efficient = slices.ContainsFunc(frontier, func(f replay.Result) bool { return f.Policy == result.Policy })
		return r
	}
	best, met := replay.Recommend(o.advisable(results), o.maxLate/100)
	out := &outcome{
		Seconds: len(history.Load), MeanPods: history.Mean(), PeakPods: slices.Max(condense(history.Load, len(history.Load)/60, trace.Mean)),
		LowerBoundPercent: 100 * trace.Mean(marks(history)),
		Recommended:       toRow(best), Met: met, HPA: o.hpaOf(best), best: best, history: history, terms: o.terms, maxLate: o.maxLate, advice: o.advice,
		guessesColdStart: o.guessesColdStart(),
	}
	slices.SortStableFunc(results, func(a, b replay.Result) int { return cmp.Compare(a.PodHours, b.PodHours) })
	for _, result := range results {
		out.Policies = append(out.Policies, toRow(result))
	}
	for _, metric := range metrics {
		if own := slices.DeleteFunc(slices.Clone(results), func(r replay.Result) bool { return r.Metric != metric }); len(own) > 0 {
			leader, _ := replay.Recommend(own, o.maxLate/100)
			out.leaders = append(out.leaders, toRow(leader))
		}
	}
	return out
}

// advisable leaves an LLM server only gpu_demand, unless the user has asked for another metric. Utilization
// and a queue can win on one trace, by running to the maximum or by luck, but neither follows its load.
func (o *options) advisable(results []replay.Result) []replay.Result {
	if !o.terms.Server.Batches() || o.only.Metric != "" {
		return results
	}
	return slices.DeleteFunc(slices.Clone(results), func(r replay.Result) bool { return r.Metric != gpu.DemandMetric })
}

// marks is 1 for each second that is a lower bound.
func marks(history *trace.Trace) []float64 {
	values := make([]float64, len(history.LowerBound))
	for i, marked := range history.LowerBound {
		if marked {
			values[i] = 1
		}
	}
	return values
}

// condense reduces values to at most n.
func condense(values []float64, n int, reduce func([]float64) float64) []float64 {
	n = min(n, len(values))
	points := make([]float64, n)
	for i := range points {
		points[i] = reduce(values[i*len(values)/n : (i+1)*len(values)/n])
	}
	return points
}

// Summary describes the input, and how far to trust the result.
func (out *outcome) Summary() []string {
	lines := []string{fmt.Sprintf("Simulated %s of load: %.1f busy pods on average, %.1f in the busiest minute. Pods start in %s; work is late after %s.",
		autoscale.ShortDuration(out.history.Duration().Round(time.Minute)), out.MeanPods, out.PeakPods,
		autoscale.ShortDuration(out.terms.ColdStart), autoscale.ShortDuration(out.terms.LateAfter))}
	if out.Comparison != nil {
		start := fmt.Sprintf("Simulated pods start in %s.", autoscale.ShortDuration(out.terms.ColdStart))
		if out.guessesColdStart {
			start = fmt.Sprintf("Simulated pods start in %s, which is a guess: set --cold-start.", autoscale.ShortDuration(out.terms.ColdStart))
		}
		if out.terms.Server.Batches() {
			start += " They are as fast as a 70B model on eight H100s, so their latency is not that of your model."
		}
		lines = append(out.Comparison.summary(), start)
	}
	if out.Comparison == nil && out.LowerBoundPercent > 0 {
		lines = append(lines, fmt.Sprintf("For %.0f%% of the time the pods were saturated or nothing was recorded, so the load there is a lower bound.", math.Ceil(out.LowerBoundPercent)))
	}
	if out.history.Duration() < 30*time.Minute {
		lines = append(lines, "That is too short to trust: an HPA waits five minutes before it scales down, so a bad policy has had no time to show.")
	}
	return lines
}

// Verdict names the recommendation.
func (out *outcome) Verdict() string {
	verdict := fmt.Sprintf("Recommended: %s, the cheapest with at most %g%% of work late.", out.Recommended, out.maxLate)
	switch {
	case !out.Met:
		verdict = fmt.Sprintf("No policy keeps late work within %g%%; try a higher --min or --max. The least late is %s.", out.maxLate, out.Recommended)
	case out.advice != nil:
		verdict = out.whyAdvised()
	}
	if out.Comparison != nil {
		verdict += " " + strings.Join(out.Comparison.notes, " ")
	}
	if out.terms.Server.Batches() && len(out.leaders) > 1 {
		verdict += " Only gpu_demand was considered, because the other metrics do not follow the load of an LLM server."
	}
	metric, _ := gpu.LookupMetric(out.Recommended.Metric)
	isRecorded := out.Comparison != nil && metric.Name == gpu.DemandMetric // the load was read from what gpu_demand needs
	if !isRecorded && slices.ContainsFunc(metric.Signals, comesFromServer) {
		verdict += " It needs the server's own metrics in Prometheus."
	}
	return verdict
}

func (out *outcome) whyAdvised() string {
	why := out.advice.Why
	if out.Recommended.Target != out.advice.Target {
		why.Target = fmt.Sprintf("At the usual target of %g, over %g%% of the work was late.", out.advice.Target, out.maxLate)
	}
	return fmt.Sprintf("Recommended: %s. %s %s %s", out.Recommended, why.Target, why.ScaleUp, why.ScaleDown)
}

func comesFromServer(signal gpu.Signal) bool {
	traits, _ := signal.Traits()
	return !traits.Scope.Hardware()
}

func table(rows []row) [][]string {
	cells := [][]string{{"METRIC", "WINDOW", "TARGET", "GPU-HOURS", "LATE", "EVENTS"}}
	hasLatency := rows[0].FirstTokenSeconds > 0
	if hasLatency {
		cells[0] = append(cells[0], "P90 FIRST TOKEN", "P90 PER TOKEN")
	}
	if rows[0].Cost != nil {
		cells[0] = append(cells[0], "COST")
	}
	for _, r := range rows {
		line := []string{r.Metric, r.Window, fmt.Sprint(r.Target), fmt.Sprintf("%.1f", r.GPUHours), fmt.Sprintf("%.1f%%", r.LatePercent), fmt.Sprint(r.Events)}
		if hasLatency {
			line = append(line, show.Amount(&r.FirstTokenSeconds, gpu.Seconds), show.Amount(&r.PerTokenSeconds, gpu.Seconds))
		}
		if r.Cost != nil {
			line = append(line, fmt.Sprintf("%.2f", *r.Cost))
		}
		cells = append(cells, line)
	}
	return cells
}

func (o *options) print(out *outcome) error {
	rows, title := out.leaders, "The best setting of each metric (-o wide lists all):"
	if o.format.String() == "wide" {
		rows, title = out.Policies, "Every policy, the cheapest first:"
	}
	fmt.Fprintf(o.Out, "%s\n", strings.Join(out.Summary(), "\n"))
	if c := out.Comparison; c != nil {
		fmt.Fprintln(o.Out)
		show.Table(o.Out, "", c.Rows())
		fmt.Fprintf(o.Out, "\n%s\n", strings.TrimSpace(c.Headline()+"\n"+c.Trust()))
	}
	if out.advice == nil {
		fmt.Fprintf(o.Out, "\n%s\n", title)
		show.Table(o.Out, "", table(rows))
	}
	if out.Forecast != nil {
		out.Forecast.print(o.Out)
	}
	fmt.Fprintf(o.Out, "\n%s\n\n", out.Verdict())
	return show.Encode(o.Out, o.format, out.HPA)
}

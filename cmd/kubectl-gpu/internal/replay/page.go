package replay

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"os"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
)

//go:embed page.html
var pageSource string

var page = template.Must(template.New("page").Parse(pageSource))

// A chart's plot area, in the units of its SVG.
const (
	plotWidth  = 860
	plotHeight = 170
	maxPoints  = 430
)

type chart struct {
	Title, XLabel  string
	XTicks, YTicks []tick
	Legend         []line
	Lines          []line
	Bands          []band
	Dots           []dot
}

type (
	tick struct {
		At    float64
		Label string
	}
	line struct{ Class, Label, Points string }
	band struct{ X, Width float64 }
	dot  struct {
		X, Y, Radius float64
		Class, Label string
	}
)

// axis maps 0..top onto 0..length.
type axis struct{ top, length float64 }

func (a axis) at(value float64) float64 { return math.Round(10*value/a.top*a.length) / 10 }

// ticks fall on round numbers.
func (a axis) ticks(suffix string) (ticks []tick) {
	step := math.Pow10(int(math.Floor(math.Log10(a.top / 2.5))))
	for _, factor := range []float64{2, 2.5, 2} {
		if a.top/step > 7 {
			step *= factor
		}
	}
	for i := 0.0; i*step <= a.top; i++ {
		ticks = append(ticks, tick{a.at(i * step), show.Number(i*step, 3) + suffix})
	}
	return ticks
}

func writePage(path string, out *outcome) error {
	hpa, err := yaml.Marshal(out.HPA)
	if err != nil {
		return err
	}
	efficient := slices.DeleteFunc(slices.Clone(out.Policies), func(r row) bool { return !r.efficient })
	var charts []chart
	var policies [][]string
	if out.Comparison != nil {
		charts = append(charts, out.podsChart())
	}
	if out.advice == nil {
		charts = slices.Concat(charts, out.timeCharts(), []chart{out.tradeOff()})
		policies = table(efficient)
	}
	var html bytes.Buffer
	if err := page.Execute(&html, struct {
		*outcome
		Charts []chart
		Table  [][]string
		YAML   string
	}{out, charts, policies, string(hpa)}); err != nil {
		return err
	}
	return os.WriteFile(path, html.Bytes(), 0o644)
}

// podsChart sets the pods that ran against those that the recommendation would have asked for.
func (out *outcome) podsChart() chart {
	c := out.Comparison
	points := func(values []float64) []float64 { return condense(values, maxPoints, trace.Mean) }
	series := map[line][]float64{
		{Class: "ran", Label: "pods that ran"}:                 points(c.Happened.pods),
		{Class: "ours", Label: "pods we would have asked for"}: points(c.Ours.pods),
	}
	load := line{Class: "load", Label: "load, in busy pods"}
	if c.WhyRange != "" {
		load.Label = "load at most, in busy pods"
		series[line{Class: "least", Label: "load at least"}] = points(c.past.each(lowLoad))
	}
	series[load] = condense(out.history.Load, min(maxPoints, len(c.past.Steps)), trace.Mean)
	if c.Present != nil && c.Present.Simulated != nil {
		series[line{Class: "present", Label: c.Present.Name + ", simulated"}] = points(c.Present.Simulated.pods)
	}
	pods := out.overTime("Pods and load", series)
	pods.XLabel += " since " + c.From.UTC().Format("Mon 2 Jan 15:04 UTC")
	return pods
}

// timeCharts follow the best setting of each metric.
func (out *outcome) timeCharts() []chart {
	capacity := map[line][]float64{{Class: "load", Label: "load"}: condense(out.history.Load, min(maxPoints, out.Seconds/15), trace.Mean)}
	backlog := map[line][]float64{}
	for _, leader := range out.leaders {
		if best := out.Recommended; leader.GPUHours > 2*best.GPUHours && leader.LatePercent > best.LatePercent {
			continue // its swings would hide the policies worth comparing
		}
		var ready, waiting []float64
		for _, point := range leader.timeline {
			ready, waiting = append(ready, float64(point.Ready)), append(waiting, point.Backlog/60)
		}
		key := line{Class: leader.Metric, Label: leader.String()}
		capacity[key], backlog[key] = condense(ready, maxPoints, trace.Mean), condense(waiting, maxPoints, slices.Max)
	}
	return []chart{out.overTime("Load and ready capacity, in pods", capacity), out.overTime("Backlog, in pod-minutes of waiting work", backlog)}
}

func (out *outcome) overTime(title string, series map[line][]float64) chart {
	x, y := axis{out.history.Duration().Minutes(), plotWidth}, axis{1, plotHeight}
	for _, values := range series {
		y.top = max(y.top, 1.05*slices.Max(values))
	}
	c := chart{Title: title, XLabel: "minutes", XTicks: x.ticks(""), YTicks: y.ticks("")}
	if x.top > 300 {
		c.XLabel, c.XTicks = "hours", axis{x.top / 60, plotWidth}.ticks("")
	}
	for key, values := range series {
		var points strings.Builder
		for i, value := range values {
			fmt.Fprintf(&points, "%g,%g ", x.at(x.top*float64(i)/float64(len(values)-1)), y.at(value))
		}
		key.Points = points.String()
		c.Lines = append(c.Lines, key)
	}
	slices.SortFunc(c.Lines, func(a, b line) int { return strings.Compare(b.Class, a.Class) })
	c.Legend = slices.Clone(c.Lines)

	marked := condense(marks(out.history), maxPoints, slices.Max)
	for i, mark := range marked {
		if width := plotWidth / float64(len(marked)); mark > 0 {
			c.Bands = append(c.Bands, band{float64(i) * width, width})
		}
	}
	if c.Bands != nil {
		c.Legend = append(c.Legend, line{Class: "bound", Label: "load is a lower bound"})
	}
	return c
}

func (out *outcome) tradeOff() chart {
	cost := func(r row) float64 { return *cmp.Or(r.Cost, &r.GPUHours) }
	x, y := axis{0, plotWidth}, axis{1, plotHeight}
	for _, r := range out.Policies {
		x.top, y.top = max(x.top, 1.05*cost(r)), max(y.top, 1.05*r.LatePercent)
	}
	c := chart{Title: "Late work against cost, for each policy", XLabel: "GPU-hours", XTicks: x.ticks(""), YTicks: y.ticks("%")}
	if out.Recommended.Cost != nil {
		c.XLabel = "cost"
	}
	for _, leader := range out.leaders {
		c.Legend = append(c.Legend, line{Class: leader.Metric, Label: leader.Metric})
	}
	mark := func(r row, class string, radius float64) {
		label := fmt.Sprintf("%s: %.1f GPU-hours, %.1f%% late", r, r.GPUHours, r.LatePercent)
		c.Dots = append(c.Dots, dot{x.at(cost(r)), y.at(r.LatePercent), radius, class, label})
	}
	for _, r := range out.Policies {
		mark(r, r.Metric, 4)
	}
	mark(out.Recommended, "chosen", 8)
	c.Legend = append(c.Legend, line{Class: "chosen", Label: "recommended"})
	return c
}

package explain

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Past is the result of --since, and its JSON.
type Past struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	*history.Timeline
	Findings show.Findings `json:"findings"`
}

// explainPast needs neither the HPA nor its pods to exist, if the target names the HPA.
func explainPast(ctx context.Context, e *env.Env, target env.Target, when *pastFlags) (*Past, error) {
	length, until, err := when.period(time.Now())
	if err != nil {
		return nil, err
	}
	name := target.Name
	if target.Kind != env.HPA {
		autoscaler, err := e.AutoscalerOf(ctx, target)
		if err != nil {
			return nil, fmt.Errorf("cannot find the HPA of %s, so name it, as in hpa/NAME: %w", target, err)
		}
		if autoscaler == nil {
			return nil, fmt.Errorf("--since tells the past of an HPA, and none scales %s: name one, as in hpa/NAME", target)
		}
		name = autoscaler.Name
	}
	params := url.Values{"name": {name}, "since": {length.String()}}
	if !until.IsZero() {
		params.Set("until", until.UTC().Format(time.RFC3339))
	}
	t, err := env.Ask[history.Timeline](ctx, e, target.Namespace, wire.HistoryRoute, params)
	if err != nil {
		return nil, err
	}
	if !until.IsZero() && !t.To.Equal(until) { // an older adapter tells the time that ends now
		return nil, fmt.Errorf("cannot use --until: %w", env.ErrOldAdapter)
	}
	return &Past{Namespace: target.Namespace, Name: name, Timeline: t, Findings: findingsOf(t)}, nil
}

func findingsOf(t *history.Timeline) show.Findings {
	findings := show.Findings{}
	if p := t.Problem; p != nil && t.Earlier == nil {
		findings.Add(show.Problem, p.Reason, "There is no past to show: "+p.Cause+".", p.NextStep)
	} else if p != nil && p.Reason == history.AdapterNotScraped {
		findings.Add(show.Warning, p.Reason, "There are no causes to show: "+p.Cause+".", p.NextStep)
	}
	if earlier := t.Earlier; earlier != nil {
		findings.Add(show.Note, "FromKubeStateMetrics", "The sizes "+show.Span(earlier.From, earlier.To)+
			" are from kube-state-metrics, which records no causes. The adapter has no record of that time.", "")
	}
	addFight(&findings, t.Changes)
	for _, span := range t.Spans {
		when := show.Span(span.From, span.To)
		switch span.Kind {
		case history.AtMaximum:
			findings.Add(show.Warning, string(span.Kind), "It was at its maximum "+when+".", "")
		case history.NoValue:
			findings.Add(show.Warning, string(span.Kind), fmt.Sprintf("It had no %s %s%s.", span.Metric, when, because(span.Reasons)), "")
		case history.Restored:
			findings.Add(show.Warning, string(span.Kind), "The size changed and the HPA restored it, between two scrapes "+when+
				". A GitOps tool that sets spec.replicas is a common cause.", stopSettingReplicas)
		case history.NotRecorded:
			findings.Add(show.Note, string(span.Kind), "Nothing is recorded "+when+". The HPA did not exist, or the adapter was not scraped.", "")
		}
	}
	return findings
}

func because(reasons []string) string {
	if len(reasons) == 0 {
		return ""
	}
	return ": " + strings.Join(reasons, ", ")
}

func (p *Past) print(w io.Writer) {
	if p.Problem == nil || p.Earlier != nil {
		zone, _ := p.To.Local().Zone()
		fmt.Fprintf(w, "hpa/%s %s. Times are in %s.\n\n", show.Text(p.Name), show.Span(p.From, p.To), zone)
		show.Table(w, "", p.chartRows())
		fmt.Fprintln(w)
		p.printGoals(w)
		p.printChanges(w)
	}
	p.Findings.Print(w)
}

func (p *Past) chartRows() [][]string {
	chart, highest := show.Chart(p.Replicas)
	rows := [][]string{{"replicas", "|" + chart + "|", fmt.Sprint("up to ", highest)}}
	for _, m := range p.Metrics {
		chart, highest := show.Chart(m.Values)
		scale := fmt.Sprintf("up to %s, target %s", show.Amount(&highest, m.Unit), show.Amount(&m.Target, m.Unit))
		rows = append(rows, []string{m.Name, "|" + chart + "|", scale})
	}
	for _, g := range p.Goals {
		chart, highest := show.Chart(g.NotWithin)
		rows = append(rows, []string{"missed " + g.Goal, "|" + chart + "|", "up to " + show.Amount(&highest, gpu.Percent)})
	}
	return rows
}

func (p *Past) printGoals(w io.Writer) {
	for _, g := range p.Goals {
		for _, line := range describePastGoal(g) {
			fmt.Fprintln(w, show.Text(line))
		}
		fmt.Fprintln(w)
	}
}

func (p *Past) printChanges(w io.Writer) {
	changes := p.Changes
	if p.Earlier != nil {
		changes = slices.Concat(p.Earlier.Changes, changes)
	}
	if len(changes) == 0 {
		if !slices.ContainsFunc(p.Spans, func(s history.Span) bool { return s.Kind == history.Restored }) {
			fmt.Fprint(w, "Its size did not change.\n\n")
		}
		return
	}
	rows := [][]string{{"TIME", "SIZE", "CAUSE", "PODS", "LIMITED BY"}}
	var previous history.Change
	for _, c := range changes {
		rows = append(rows, []string{show.Time(c.Time), fmt.Sprint(c.From, " -> ", c.To), causeOfChange(c, previous), podsOf(c.Cause), limitsOf(c.Limits)})
		previous = c
	}
	show.Table(w, "", rows)
	fmt.Fprintln(w)
}

// causeOfChange does not pass on the blame of an older adapter, which also gives it for changes that the HPA made.
func causeOfChange(c, previous history.Change) string {
	switch cause := c.Cause; {
	case c.By == history.Other:
		return "set by hand or by another controller"
	case !c.ByHPA:
		return "unknown"
	case cause != nil:
		return fmt.Sprintf("%s was %s, target %s", cause.Metric, show.Amount(&cause.Value, cause.Unit), show.Amount(&cause.Target, cause.Unit))
	case c.From == 0: // with no pods, the HPA shows no average
		return "it was woken"
	case c.OutOfBounds:
		return "its size was outside minReplicas and maxReplicas"
	case undoes(c, previous):
		return "the HPA turned that back"
	default:
		return "the HPA, on an unknown metric"
	}
}

func podsOf(cause *history.Cause) string {
	if cause == nil || cause.Counted+len(cause.LeftOut) == 0 {
		return show.None
	}
	parts := []string{fmt.Sprint(cause.Counted, " counted")}
	for _, reason := range slices.Sorted(maps.Keys(cause.LeftOut)) {
		parts = append(parts, fmt.Sprintf("%d left out (%s)", cause.LeftOut[reason], reason))
	}
	return strings.Join(parts, ", ")
}

// settings name the field of an HPA behind each of the controller's reasons.
var settings = map[string]string{
	"TooManyReplicas":     "maxReplicas",
	"TooFewReplicas":      "minReplicas",
	"ScaleDownStabilized": "the scale-down window",
	"ScaleUpStabilized":   "the scale-up window",
	"ScaleUpLimit":        "the scale-up rate",
	"ScaleDownLimit":      "the scale-down rate",
}

func limitsOf(reasons []string) string {
	var limits []string
	for _, reason := range reasons {
		limits = append(limits, cmp.Or(settings[reason], reason))
	}
	return cmp.Or(strings.Join(limits, ", "), show.None)
}

package explain

import (
	"cmp"
	"context"
	"errors"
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
func explainPast(ctx context.Context, e *env.Env, target env.Target, since time.Duration) (*Past, error) {
	if since > history.MaxSince {
		return nil, errors.New("--since may be at most 7d; the dashboard shows a longer past")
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
	t, err := env.Ask[history.Timeline](ctx, e, target.Namespace, wire.HistoryRoute, url.Values{"name": {name}, "since": {since.String()}})
	if err != nil {
		return nil, err
	}
	return &Past{Namespace: target.Namespace, Name: name, Timeline: t, Findings: findingsOf(t)}, nil
}

func findingsOf(t *history.Timeline) show.Findings {
	findings := show.Findings{}
	if p := t.Problem; p != nil {
		findings.Add(show.Problem, p.Reason, "There is no past to show: "+p.Cause+".", p.NextStep)
	}
	for _, span := range t.Spans {
		when := show.Span(span.From, span.To)
		switch span.Kind {
		case history.AtMaximum:
			findings.Add(show.Warning, string(span.Kind), "It was at its maximum "+when+".", "")
		case history.NoValue:
			findings.Add(show.Warning, string(span.Kind), fmt.Sprintf("It had no %s %s%s.", span.Metric, when, because(span.Reasons)), "")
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
	if p.Problem == nil {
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
	if len(p.Changes) == 0 {
		fmt.Fprint(w, "Its size did not change.\n\n")
		return
	}
	rows := [][]string{{"TIME", "SIZE", "CAUSE", "PODS", "LIMITED BY"}}
	for _, c := range p.Changes {
		rows = append(rows, []string{show.Time(c.Time), fmt.Sprint(c.From, " -> ", c.To), causeOfChange(c), podsOf(c.Cause), limitsOf(c.Limits)})
	}
	show.Table(w, "", rows)
	fmt.Fprintln(w)
}

func causeOfChange(c history.Change) string {
	switch cause := c.Cause; {
	case !c.ByHPA:
		return "set by hand or by another controller"
	case c.From == 0 && cause == nil: // with no pods, the HPA shows no average
		return "it was woken"
	case cause == nil:
		return "its size was outside minReplicas and maxReplicas"
	default:
		return fmt.Sprintf("%s was %s, target %s", cause.Metric, show.Amount(&cause.Value, cause.Unit), show.Amount(&cause.Target, cause.Unit))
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
	"TooManyReplicas": "maxReplicas",
	"TooFewReplicas":  "minReplicas",
	"ScaleUpLimit":    "the scale-up rate",
	"ScaleDownLimit":  "the scale-down rate",
}

func limitsOf(reasons []string) string {
	var limits []string
	for _, reason := range reasons {
		limits = append(limits, cmp.Or(settings[reason], reason))
	}
	return cmp.Or(strings.Join(limits, ", "), show.None)
}

package explain

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/ruled"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// explainRule covers a metric that comes from the adapter's rules file.
func (a *analysis) explainRule(m *Metric, rule *ruled.MetricExplanation, perPod bool) {
	m.Rule = rule
	m.Items = ruleItems(m.Name, rule, perPod)
	a.Metrics = append(a.Metrics, m)
	if rule.Left {
		a.noteLeft(m.Name)
	}
	if perPod && a.allArePending(rule.Missing) {
		a.Findings.Add(show.Note, string(gpu.NotRunning), fmt.Sprintf("No %s for %s: %s.", m.Name, show.Some(rule.Missing), gpu.NotRunning.Cause()), gpu.NotRunning.NextStep())
	} else if p := rule.Problem; p != nil {
		severity, message := show.Problem, fmt.Sprintf("No %s: %s.", m.Name, p.Cause)
		if len(rule.Values) > 0 {
			severity, message = show.Warning, fmt.Sprintf("No %s for %s: %s.", m.Name, show.Some(rule.Missing), p.Cause)
		}
		a.Findings.Add(severity, p.Reason, message, p.NextStep)
	}
	if rule.Ambiguous != nil {
		a.Findings.Add(show.Warning, "SeveralSeries",
			fmt.Sprintf("The query of %s gives several series for %s, and only the last one is served.", m.Name, show.Some(rule.Ambiguous)),
			"combine them in the rule, with sum(...) by (<<.GroupBy>>)")
	}
}

// allArePending reports whether the named pods have not started, so that no scrape is to blame for them.
func (a *analysis) allArePending(names []string) bool {
	pending := 0
	for _, pod := range a.pods {
		if pod.Status.Phase == corev1.PodPending && slices.Contains(names, pod.Name) {
			pending++
		}
	}
	return pending > 0 && pending == len(names)
}

// ruleFor returns nil unless a rule gives one object's metric.
func (a *analysis) ruleFor(m *Metric, target env.Target) *ruled.MetricExplanation {
	selector, err := labels.Parse(m.Options)
	if err != nil {
		return nil
	}
	request := promrules.Request{Namespace: target.Namespace, Metric: m.Name, Resource: target.Resource().GroupResource(), Name: target.Name, Series: selector}
	x, err := a.env.ExplainRule(a.ctx, request)
	if err != nil || !x.Metric.Defined {
		return nil
	}
	return x.Metric
}

// ruleItems gives a rule's values the form of a report's. An HPA adds up the series of an external metric.
func ruleItems(metric string, rule *ruled.MetricExplanation, perPod bool) []report.Item {
	items := []report.Item{}
	add := func(kind cluster.Kind, name string, value float64) {
		items = append(items, report.Item{Kind: string(kind), Name: name, Values: map[string]report.Value{metric: {Value: &value}}})
	}
	names := slices.Sorted(maps.Keys(rule.Values))
	total := 0.0
	for _, name := range names {
		total += rule.Values[name]
		if perPod {
			add(cluster.PodKind, name, rule.Values[name])
		}
	}
	if !perPod && len(names) > 0 {
		add("", strings.Join(names, " + "), total)
	}
	return items
}

// checkExternalIsRegistered looks for the one step that external rules need beyond custom ones.
func (a *analysis) checkExternalIsRegistered() {
	_, err := env.GetPath[metav1.APIResourceList](a.ctx, a.env, "/apis/external.metrics.k8s.io/v1beta1")
	if apierrors.IsNotFound(err) {
		a.Findings.Add(show.Problem, "ExternalNotRegistered", "The adapter has the rule, but nothing serves external.metrics.k8s.io in this cluster.",
			"set apiService.external=true in the chart")
	}
}

func (m *Metric) printRule(w io.Writer) {
	if m.Rule.Query != "" {
		fmt.Fprintf(w, "  From %s: %s\n", show.Text(m.Rule.Rule), show.Text(strings.Join(strings.Fields(m.Rule.Query), " ")))
	}
	rows := [][]string{{"NAME", "VALUE"}}
	for _, name := range slices.Sorted(maps.Keys(m.Rule.Values)) {
		rows = append(rows, []string{name, show.Number(m.Rule.Values[name], 3)})
	}
	for _, name := range m.Rule.Missing {
		rows = append(rows, []string{name, show.None})
	}
	if len(rows) > 1 {
		show.Table(w, "  ", rows)
	}
}

package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Metric is one metric of one HPA.
type Metric struct {
	Namespace string `json:"namespace"`
	HPA       string `json:"hpa"`
	Name      string `json:"name"`
	// ServedBy says what will serve it after the move.
	ServedBy string `json:"servedBy"`
	// Theirs and Ours are the live values by object, while both adapters run. An external metric has one, its total.
	Theirs map[string]float64 `json:"theirs,omitempty"`
	Ours   map[string]float64 `json:"ours,omitempty"`
	Better *Better            `json:"better,omitempty"`

	// canBeLeft is set for a custom metric that both adapters have.
	canBeLeft bool
	// hasOwnRule is set if a rule is written for this very name.
	hasOwnRule bool
}

func (m *Metric) String() string {
	return fmt.Sprintf("%s of the HPA %s/%s", m.Name, m.Namespace, m.HPA)
}

func (p *planner) planHPAs() error {
	client, err := p.env.Client()
	if err != nil {
		return err
	}
	hpas, err := client.AutoscalingV2().HorizontalPodAutoscalers(*p.env.Flags.Namespace).List(p.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range hpas.Items {
		autoscaler := &hpas.Items[i]
		podSelector, noTarget := p.podSelectorOf(autoscaler)
		for position := range autoscaler.Spec.Metrics {
			p.planMetric(autoscaler, position, podSelector, noTarget)
		}
	}
	p.sawAllHPAs = *p.env.Flags.Namespace == ""
	p.conclude()
	return nil
}

func (p *planner) podSelectorOf(autoscaler *autoscalingv2.HorizontalPodAutoscaler) (string, error) {
	target, err := p.env.TargetOf(autoscaler.Namespace, autoscaler.Spec.ScaleTargetRef)
	if err != nil {
		return "", err
	}
	scale, err := p.env.Scale(p.ctx, target)
	if err != nil {
		return "", err
	}
	return scale.Status.Selector, nil
}

func (p *planner) planMetric(autoscaler *autoscalingv2.HorizontalPodAutoscaler, position int, podSelector string, noTarget error) {
	spec := autoscaler.Spec.Metrics[position]
	asked, err := p.env.MetricOf(autoscaler.Namespace, spec, podSelector)
	m := &Metric{Namespace: autoscaler.Namespace, HPA: autoscaler.Name, Name: asked.Name}
	p.Metrics = append(p.Metrics, m)
	if errors.Is(err, env.ErrResourceMetric) {
		m.Name, m.ServedBy = resourceName(spec), "metrics-server"
		return
	}
	rule := p.findSource(m, spec.External != nil)
	if err = cmp.Or(err, noTarget); err != nil {
		p.Findings.Add(show.Warning, "NotChecked", fmt.Sprintf("%s was not checked: %v.", m, err), "correct that HPA, or delete it")
		return
	}
	if rule == nil {
		return
	}
	series := rule.OnlySeries()
	if p.slots.bothRun() {
		series = cmp.Or(p.compare(m, asked), series)
	}
	// With two rules for one name, the other may be this HPA's, and have another scale.
	isRival := func(other *promrules.Rule) bool { return other != rule && other.OnlyName() == m.Name }
	if !slices.ContainsFunc(p.rules.All(), isRival) {
		m.Better = suggest(autoscaler, position, asked, rule, series)
	}
}

func resourceName(spec autoscalingv2.MetricSpec) string {
	if spec.Resource != nil {
		return string(spec.Resource.Name)
	}
	return string(spec.ContainerResource.Name)
}

// findSource says what will serve a metric, and returns the rule if one will.
func (p *planner) findSource(m *Metric, isExternal bool) *promrules.Rule {
	rules := p.rules.Custom
	if isExternal {
		rules = p.rules.External
	}
	rule := promrules.LikeliestFor(rules, m.Name)
	_, isBuiltin := gpu.LookupMetric(m.Name)
	isOnlyAPattern := rule != nil && rule.OnlyName() != m.Name
	if isBuiltin && isOnlyAPattern && p.otherLacks(m.Name) {
		rule = nil // its pattern fits the name, and no series does
	}
	externalIsForeign := !slices.Contains([]string{"", p.slots.other, p.slots.ours}, p.slots.external)
	switch {
	case isExternal && externalIsForeign && (rule == nil || p.slots.other != ""):
		m.ServedBy = p.slots.external + ", as now"
		return nil
	case rule != nil && rule.OnlyName() == m.Name:
		m.ServedBy, m.hasOwnRule = rule.ID, true
	case rule != nil && isDefault(rule):
		m.ServedBy = "a default rule, if one matches such a series"
	case rule != nil:
		m.ServedBy = rule.ID + ", if it matches such a series"
	case isBuiltin && !isExternal:
		m.ServedBy = "the built-in metric"
	case !isExternal && p.isOwnSignal(m):
		m.ServedBy = "a signal in this adapter's config file"
	default:
		m.ServedBy = "nothing"
		p.Findings.Add(show.Problem, promrules.NoRule, fmt.Sprintf("No rule gives %s.", m), "add a rule, or correct the metric's name")
	}
	m.canBeLeft = rule != nil && !isExternal
	return rule
}

// isOwnSignal reports whether this adapter already runs, and has the name without a rule.
func (p *planner) isOwnSignal(m *Metric) bool {
	about, err := p.env.Report(p.ctx, report.Request{Namespace: m.Namespace})
	hasName := func(known report.Metric) bool { return known.Name == m.Name }
	return err == nil && slices.ContainsFunc(about.Adapter.Metrics, hasName)
}

// otherLacks reports whether the other adapter lists its names, and that one is not among them.
func (p *planner) otherLacks(name string) bool {
	if len(p.slots.otherCustom) == 0 {
		return false
	}
	list, err := env.GetPath[metav1.APIResourceList](p.ctx, p.env, "/apis/custom.metrics.k8s.io/"+p.slots.otherCustom[0])
	hasName := func(r metav1.APIResource) bool { return strings.HasSuffix(r.Name, "/"+name) }
	return err == nil && !slices.ContainsFunc(list.APIResources, hasName)
}

func (p *planner) conclude() {
	if *p.env.Flags.Namespace != "" && p.slots.other != "" {
		p.Findings.Add(show.Warning, "OneNamespace", "Only this namespace's HPAs were read. With these values, the others' would switch to this adapter at once.",
			"run it without -n before you install")
	}
	wasCompared := func(m *Metric) bool { return len(m.Theirs) > 0 }
	hasProblem := p.Findings.Err() != nil
	hasNoOtherAdapter := p.slots.other == ""
	movesInOneStep := p.replace && !p.slots.bothRun()
	switch {
	case hasProblem, hasNoOtherAdapter, movesInOneStep:
		// There is nothing to say about a comparison.
	case !p.slots.bothRun():
		p.Findings.Add(show.Note, "NotCompared", "The values can be compared once both adapters run.", "install the chart with these values, and run this command again")
	case slices.ContainsFunc(p.Metrics, wasCompared):
		p.Findings.Add(show.OK, "ValuesAgree", "The two adapters agree on every value that was compared.", "empty forwarding.leaveMetrics; see docs/migration.md")
	}
}

package migrate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
)

// prometheus-adapter's chart adds default rules, which together serve every series that has a namespace.
// With those, any workload could bring a name into being. So the move keeps them only for the names that HPAs use.

var (
	// defaultMatcher is how a default rule picks its series: all of cAdvisor's, or all the others.
	defaultMatcher = regexp.MustCompile(`__name__([=!])~"\^container_\.\*"`)
	// defaultNaming is how it names them: it cuts off a prefix and a suffix, or nothing.
	defaultNaming = regexp.MustCompile(`^(?:\^(\w*)\(\.\*\)(\w*)\$)?$`)
)

func isDefault(rule *promrules.Rule) bool {
	spec := rule.Spec
	return spec.Name.As == "" && defaultMatcher.MatchString(spec.SeriesQuery) && defaultNaming.MatchString(spec.Name.Matches)
}

// narrowed returns a default rule that reads only the series behind these names. It reports false if there are none.
func narrowed(spec promrules.Spec, names []string) (promrules.Spec, bool) {
	matcher := defaultMatcher.FindStringSubmatch(spec.SeriesQuery)
	readsContainers := matcher[1] == "="
	naming := defaultNaming.FindStringSubmatch(spec.Name.Matches)
	prefix, suffix := naming[1], naming[2]

	var kept []string
	for _, name := range names {
		series := prefix + name + suffix
		if dialect.ValidName(series) && strings.HasPrefix(series, "container_") == readsContainers {
			kept = append(kept, series)
		}
	}
	spec.SeriesQuery = strings.Replace(spec.SeriesQuery, matcher[0], fmt.Sprintf("__name__=~%q", strings.Join(kept, "|")), 1)
	return spec, kept != nil
}

// customRules returns the user's own rules as they are, and the default ones narrowed. Their order stays, since the last one wins.
func (p *planner) customRules() []promrules.Spec {
	var specs []promrules.Spec
	names := p.namesFromDefaults()
	for _, rule := range p.rules.Custom {
		spec, isUsed := rule.Spec, true
		if isDefault(rule) {
			spec, isUsed = narrowed(spec, names)
		}
		if isUsed {
			specs = append(specs, spec)
		}
	}
	return specs
}

// namesFromDefaults returns the names that HPAs use and that no rule is written for.
func (p *planner) namesFromDefaults() []string {
	return p.namesOf(func(m *Metric) bool { return m.canBeLeft && !m.hasOwnRule })
}

func (p *planner) reportDefaults() {
	if !slices.ContainsFunc(p.rules.Custom, isDefault) {
		return
	}
	outcome := "No HPA uses them, so the values leave them out."
	if names := p.namesFromDefaults(); names != nil {
		outcome = "The values keep them only for the names that HPAs use: " + strings.Join(names, ", ") + "."
	}
	if !p.sawAllHPAs {
		p.Findings.Add(show.Warning, "DefaultRules", "The values keep the other chart's default rules only for the HPAs that were read, and not all were.",
			"run it against the cluster, without -n, before you install")
		return
	}
	p.Findings.Add(show.Note, "DefaultRules", "The other chart's default rules serve every series. "+outcome, "add a rule for any other name that you need")
}

// Package promrules serves metrics from a rules file in prometheus-adapter's format. It stands
// beside the core: a rule's value is whatever its PromQL gives, and none of the core's care applies.
//
// A request goes: table (which rule and series has this name?) -> query (the PromQL for
// these objects) -> fetch (a shared result from Prometheus) -> provider (the API's reply).
package promrules

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/strictyaml"
)

// File is a checked rules file.
type File struct {
	Custom, External []*Rule
	// Warnings name the parts that load but cannot work.
	Warnings []string
	// HasResourceRules is set if it also defines CPU and memory metrics, which are not served.
	HasResourceRules bool
}

// All returns the custom rules, then the external ones.
func (f *File) All() []*Rule { return slices.Concat(f.Custom, f.External) }

type fileSpec struct {
	Rules         []Spec            `yaml:"rules"`
	ExternalRules []Spec            `yaml:"externalRules"`
	ResourceRules *resourceRuleSpec `yaml:"resourceRules"`
}

// Spec is a rule as the file has it.
type Spec struct {
	SeriesQuery   string        `yaml:"seriesQuery" json:"seriesQuery"`
	SeriesFilters []filterSpec  `yaml:"seriesFilters" json:"seriesFilters,omitzero"`
	Resources     resourcesSpec `yaml:"resources" json:"resources,omitzero"`
	Name          nameSpec      `yaml:"name" json:"name,omitzero"`
	MetricsQuery  string        `yaml:"metricsQuery" json:"metricsQuery"`
}

type filterSpec struct {
	Is    string `yaml:"is" json:"is,omitzero"`
	IsNot string `yaml:"isNot" json:"isNot,omitzero"`
}

type resourcesSpec struct {
	Template   string                  `yaml:"template" json:"template,omitzero"`
	Overrides  map[string]resourceSpec `yaml:"overrides" json:"overrides,omitzero"`
	Namespaced *bool                   `yaml:"namespaced" json:"namespaced,omitzero"`
}

type resourceSpec struct {
	Group    string `yaml:"group" json:"group,omitzero"`
	Resource string `yaml:"resource" json:"resource"`
}

type nameSpec struct {
	Matches string `yaml:"matches" json:"matches,omitzero"`
	As      string `yaml:"as" json:"as,omitzero"`
}

type resourceRuleSpec struct {
	CPU    usageSpec `yaml:"cpu"`
	Memory usageSpec `yaml:"memory"`
	Window string    `yaml:"window"`
}

type usageSpec struct {
	ContainerQuery string        `yaml:"containerQuery"`
	NodeQuery      string        `yaml:"nodeQuery"`
	Resources      resourcesSpec `yaml:"resources"`
	ContainerLabel string        `yaml:"containerLabel"`
}

var wrappedRules = regexp.MustCompile(`(?m)^(kind: *ConfigMap|  (custom|external|default|existing):)`)

// Parse checks the text of the file at path. It reports every problem, each with its line.
func Parse(path string, text []byte) (*File, error) {
	var spec fileSpec
	checker, err := strictyaml.Decode(path, text, &spec)
	if errors.Is(err, strictyaml.ErrEmpty) {
		// An editor that saves in place leaves the file empty for a moment.
		return nil, fmt.Errorf("%w: for no rules, write \"rules: []\"", err)
	}
	if err != nil && wrappedRules.Match(text) {
		return nil, fmt.Errorf("%w\nThis looks like a ConfigMap or a chart's values. Give the rules file itself: the text under config.yaml in the ConfigMap", err)
	}
	if err != nil {
		return nil, err
	}
	c := compiler{Checker: checker, patterns: map[string]*regexp.Regexp{}}
	file := &File{
		Custom:           c.rules("rules", spec.Rules),
		External:         c.rules("externalRules", spec.ExternalRules),
		HasResourceRules: spec.ResourceRules != nil,
	}
	if err := c.Err(); err != nil {
		return nil, err
	}

	warn := func(key, text string) {
		file.Warnings = append(file.Warnings, fmt.Sprintf("%s:%d: %s: %s", path, c.Line(key), key, text))
	}
	if file.HasResourceRules {
		warn("resourceRules", "CPU and memory metrics are not served: install metrics-server for them")
	}
	for _, rule := range file.Custom {
		if rule.Spec.Resources.Template == "" && len(rule.Spec.Resources.Overrides) == 0 {
			warn(rule.ID, "no label is tied to a resource, so it serves nothing: add resources.template or resources.overrides")
		}
	}
	for _, rule := range file.All() {
		for _, slip := range rule.likelySlips() {
			warn(rule.ID, slip)
		}
	}
	for _, rule := range file.External {
		if rule.staysInNamespace() && !rule.namesNamespaceLabel() {
			warn(rule.ID, noNamespaceLabel+": "+addNamespaceLabel)
		}
	}
	return file, nil
}

// compiler turns specs into rules, and collects their problems.
type compiler struct {
	*strictyaml.Checker
	// patterns are compiled once, because a short one can take megabytes, and an alias can repeat it.
	patterns map[string]*regexp.Regexp
}

func (c compiler) rules(key string, specs []Spec) []*Rule {
	rules := make([]*Rule, len(specs))
	for i, spec := range specs {
		path := strictyaml.Item(key, i)
		rule := &Rule{Spec: spec, ID: path, Line: c.Line(path), onlySeries: onlySeriesOf(spec.SeriesQuery)}
		if strings.TrimSpace(spec.SeriesQuery) == "" {
			c.Fail(path+".seriesQuery", "give a series selector, such as 'http_requests_total{namespace!=\"\"}'")
		}
		rule.filters = c.filters(path+".seriesFilters", spec.SeriesFilters)
		rule.matches, rule.as = c.naming(path+".name", spec.Name)
		rule.labelTemplate = c.resources(path+".resources", spec.Resources)
		rule.queryTemplate = c.metricsQuery(path+".metricsQuery", spec.MetricsQuery)
		if c.Err() == nil {
			rule.mayGive = rule.patternOfNames()
		}
		rules[i] = rule
	}
	return rules
}

func (c compiler) pattern(path, text string) *regexp.Regexp {
	if known := c.patterns[text]; known != nil {
		return known
	}
	pattern, err := regexp.Compile(text)
	if err != nil {
		c.Fail(path, "write a regular expression in RE2 syntax: %q", err.Error())
	}
	c.patterns[text] = pattern
	return pattern
}

func (c compiler) filters(path string, specs []filterSpec) []filter {
	var filters []filter
	for i, spec := range specs {
		at := strictyaml.Item(path, i)
		if (spec.Is == "") == (spec.IsNot == "") {
			c.Fail(at, "set either is or isNot")
		}
		filters = append(filters, filter{pattern: c.pattern(at, spec.Is+spec.IsNot), wanted: spec.Is != ""})
	}
	return filters
}

func (c compiler) naming(path string, spec nameSpec) (matches *regexp.Regexp, as string) {
	matches = c.pattern(path+".matches", cmp.Or(spec.Matches, ".*"))
	switch {
	case spec.As != "" || matches == nil:
		return matches, spec.As
	case matches.NumSubexp() > 1:
		c.Fail(path+".as", "matches has %d groups, so say which make the name, such as as: \"${1}_${2}\"", matches.NumSubexp())
	}
	return matches, fmt.Sprintf("${%d}", matches.NumSubexp())
}

func (c compiler) resources(path string, spec resourcesSpec) *boundedTemplate {
	for _, label := range slices.Sorted(maps.Keys(spec.Overrides)) {
		if spec.Overrides[label].Resource == "" {
			c.Fail(path+".overrides."+label, "name the resource, such as {resource: pod}")
		}
	}
	if spec.Template == "" {
		return nil
	}
	if !strings.Contains(spec.Template, ".Resource") {
		c.Fail(path+".template", "it must hold <<.Resource>>, such as kube_<<.Resource>>")
	}
	return compileTemplate(c, path+".template", spec.Template, labelFields{}, ".Group and .Resource")
}

func (c compiler) metricsQuery(path, text string) *boundedTemplate {
	if strings.TrimSpace(text) == "" {
		c.Fail(path, "give a query, such as sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)")
	}
	example := queryFields{GroupBySlice: []string{"pod"}}
	return compileTemplate(c, path, text, example, ".Series, .LabelMatchers, .LabelValuesByName, .GroupBy and .GroupBySlice")
}

// compileTemplate also runs the template once, because a misspelled field shows only then.
func compileTemplate[Fields any](c compiler, path, text string, example Fields, fieldNames string) *boundedTemplate {
	compiled, err := parseTemplate(text)
	if err == nil {
		_, err = compiled.render(example, 0)
	}
	if errors.Is(err, errOverBudget) {
		c.Fail(path, "%v", errOverBudget)
	} else if err != nil {
		c.Fail(path, "write fields between << and >>, and use only %s: %q", fieldNames, err.Error())
	}
	return compiled
}

package promrules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
)

// binding is how one name is read for one resource.
type binding struct {
	rule   *Rule
	series string
	// resource and objectLabel are empty for an external metric.
	resource                    lookup.Resource
	objectLabel, namespaceLabel string
	// isPerObject is set if an object's value cannot depend on which others are asked for.
	isPerObject bool
}

// table holds every name that the rules give now. It is immutable.
type table struct {
	file     *File
	cluster  *lookup.List
	custom   map[wire.Listed]*binding
	external map[string]*binding
	// owners has the rule for each custom name, also for one that has no series now.
	owners map[string]*Rule

	customList []wire.Listed
	// problems are for the operator.
	problems []string
}

// newTable applies the rules in order. Where two give the same name, the later wins.
func newTable(file *File, cluster *lookup.List, listings map[string]*listing) *table {
	t := &table{
		file:     file,
		cluster:  cluster,
		custom:   map[wire.Listed]*binding{},
		external: map[string]*binding{},
		owners:   map[string]*Rule{},
		problems: slices.Clone(file.Warnings),
	}
	for _, rule := range file.Custom {
		t.addCustom(rule, listings[rule.Spec.SeriesQuery])
	}
	for _, rule := range file.External {
		t.addExternal(rule, listings[rule.Spec.SeriesQuery])
	}
	t.customList = slices.SortedFunc(maps.Keys(t.custom), func(a, b wire.Listed) int {
		return cmp.Compare(a.String(), b.String())
	})
	return t
}

func (t *table) addCustom(rule *Rule, found *listing) {
	if name := rule.OnlyName(); name != "" {
		t.owners[name] = rule
	}
	ties := t.tieLabels(rule, found)
	isPerObject := map[string]bool{}
	for _, s := range found.shapes {
		name := rule.nameOf(s.series)
		if name == "" {
			continue
		}
		namespaceLabel, _ := namespaceTie(ties).labelFor(s.labels)
		for _, tie := range ties {
			label, isAbout := tie.labelFor(s.labels)
			if !isAbout {
				continue
			}
			info := wire.Listed{
				GroupResource: tie.resource.GroupResource(),
				Namespaced:    namespaceLabel != "" && !isAskedWithoutNamespace(tie.resource),
				Metric:        name,
			}
			if _, checked := isPerObject[label]; !checked {
				isPerObject[label] = rule.isPerObject(label)
			}
			t.custom[info] = &binding{
				rule:           rule,
				series:         s.series,
				resource:       tie.resource,
				objectLabel:    label,
				namespaceLabel: namespaceLabel,
				isPerObject:    isPerObject[label],
			}
			t.owners[name] = rule
		}
	}
}

// isAskedWithoutNamespace leaves out other cluster-wide kinds, because an HPA asks for them inside its own namespace.
func isAskedWithoutNamespace(r lookup.Resource) bool {
	return r.Group == "" && slices.Contains([]string{"namespaces", "nodes", "persistentvolumes"}, r.Resource)
}

func (t *table) addExternal(rule *Rule, found *listing) {
	namespace := namespaceTie(t.tieLabels(rule, found))
	for _, s := range found.shapes {
		if name := rule.nameOf(s.series); name != "" {
			label, _ := namespace.labelFor(s.labels)
			t.external[name] = &binding{rule: rule, series: s.series, namespaceLabel: label}
		}
	}
}

func namespaceTie(ties []tie) tie {
	for _, t := range ties {
		if t.resource.GroupResource() == namespaces {
			return t
		}
	}
	return tie{}
}

// tieLabels also notes what keeps a rule from working.
func (t *table) tieLabels(rule *Rule, found *listing) []tie {
	complain := func(format string, args ...any) {
		t.problems = append(t.problems, rule.place()+": "+fmt.Sprintf(format, args...))
	}
	if found.fault != "" {
		complain("its series cannot be listed: %s", found.fault.Cause())
	}
	if t.cluster == nil {
		return nil
	}
	ties, unknown := rule.tieLabels(t.cluster)
	for _, resource := range unknown {
		complain("the cluster has no resource %q", resource)
	}
	return ties
}

func (r *Rule) place() string { return fmt.Sprintf("%s on line %d", r.ID, r.Line) }

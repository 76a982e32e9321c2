package promrules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// spellings has the external names for each name in lower case.
	spellings map[string][]string
	// listings are by seriesQuery.
	listings map[string]listing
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
		listings: map[string]listing{},
		problems: slices.Clone(file.Warnings),
	}
	for query, l := range listings {
		t.listings[query] = *l
	}
	for _, rule := range file.Custom {
		t.addCustom(rule, listings[rule.Spec.SeriesQuery])
	}
	for _, rule := range file.External {
		t.addExternal(rule, listings[rule.Spec.SeriesQuery])
	}
	t.noteSpellings()
	t.customList = slices.SortedFunc(maps.Keys(t.custom), compareListed)
	return t
}

// compareListed builds no text, since it is called millions of times for a large table.
func compareListed(a, b wire.Listed) int {
	if a.Metric != b.Metric {
		return cmp.Compare(a.Metric, b.Metric)
	}
	return cmp.Or(cmp.Compare(a.GroupResource.Resource, b.GroupResource.Resource), cmp.Compare(a.GroupResource.Group, b.GroupResource.Group))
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

func (t *table) noteSpellings() {
	t.spellings = map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(t.external)) {
		lower := strings.ToLower(name)
		if others := t.spellings[lower]; len(others) == 1 {
			t.problems = append(t.problems, fmt.Sprintf("the external metrics %q and %q differ only in case, and an HPA asks for both in lower case: rename one", others[0], name))
		}
		t.spellings[lower] = append(t.spellings[lower], name)
	}
}

// externalFor also finds a name with capitals by its lower case, which is how an HPA asks for it. It does not guess between two such names.
func (t *table) externalFor(name string) *binding {
	if spellings := t.spellings[strings.ToLower(name)]; len(spellings) == 1 {
		return t.external[spellings[0]]
	}
	return t.external[name]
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
	for _, namespace := range found.cut {
		whose := fmt.Sprintf("the series of the namespace %.64q", namespace)
		if namespace == noOneNamespace {
			whose = "the series that belong to no single namespace"
		}
		complain("%s have too many names, so some are left out: narrow its seriesQuery", whose)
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

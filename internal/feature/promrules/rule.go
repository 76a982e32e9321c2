package promrules

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/restmapper"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
)

// Rule is one checked rule. It is immutable.
type Rule struct {
	Spec Spec
	// ID is its place in the file, such as rules[2].
	ID   string
	Line int

	onlySeries string
	filters    []filter
	matches    *regexp.Regexp
	as         string
	// mayGive matches every name that the rule could give.
	mayGive *regexp.Regexp
	// labelTemplate is nil if the rule has only overrides.
	labelTemplate, queryTemplate *boundedTemplate
}

type filter struct {
	pattern *regexp.Regexp
	wanted  bool
}

// nameOf returns the metric that a series is served as, or "" if the rule does not take it.
func (r *Rule) nameOf(series string) string {
	// Any workload can name a series, and Prometheus 3 allows any text. That must not become PromQL.
	if !dialect.ValidName(series) {
		return ""
	}
	for _, f := range r.filters {
		if f.pattern.MatchString(series) != f.wanted {
			return ""
		}
	}
	groups := r.matches.FindStringSubmatchIndex(series)
	if groups == nil {
		return ""
	}
	name := string(r.matches.ExpandString(nil, r.as, series, groups))
	if len(content.IsPathSegmentName(name)) > 0 {
		return ""
	}
	return name
}

var groupInName = regexp.MustCompile(`\$(?:\w+|\{\w+\})`)

// OnlySeries returns the one series name that the rule's seriesQuery can match, or "" if it can match several.
func (r *Rule) OnlySeries() string { return r.onlySeries }

// OnlyName returns the one name that the rule can give, or "" if that depends on what Prometheus has.
func (r *Rule) OnlyName() string {
	if series := r.OnlySeries(); series != "" {
		return r.nameOf(series)
	}
	if !strings.Contains(r.as, "$") {
		return r.as
	}
	return ""
}

// MayGive reports whether some series could be served under that name.
func (r *Rule) MayGive(name string) bool { return r.mayGive.MatchString(name) }

// LikeliestFor returns the last rule that is written for a name, else the last that may give it, else nil.
func LikeliestFor(rules []*Rule, name string) *Rule {
	var likeliest *Rule
	for _, rule := range slices.Backward(rules) {
		if rule.OnlyName() == name {
			return rule
		}
		if likeliest == nil && rule.MayGive(name) {
			likeliest = rule
		}
	}
	return likeliest
}

func (r *Rule) patternOfNames() *regexp.Regexp {
	fixedParts := groupInName.Split(r.as, -1)
	if r.OnlySeries() != "" {
		fixedParts = []string{r.OnlyName()}
	}
	for i, part := range fixedParts {
		fixedParts[i] = regexp.QuoteMeta(strings.ToValidUTF8(part, ""))
	}
	return regexp.MustCompile("^" + strings.Join(fixedParts, ".*") + "$")
}

const (
	noNamespaceLabel  = "the rule does not say which label holds the namespace"
	addNamespaceLabel = "tie one to the namespace under resources.overrides, or set resources.namespaced to false"
)

// staysInNamespace reports whether an external rule reads only the caller's namespace.
func (r *Rule) staysInNamespace() bool {
	return r.Spec.Resources.Namespaced == nil || *r.Spec.Resources.Namespaced
}

var namespaces = schema.GroupResource{Resource: "namespaces"}

// coreCluster returns the resources of a cluster that has namespaces, and those others, in the core group.
func coreCluster(others ...metav1.APIResource) *lookup.List {
	all := append([]metav1.APIResource{{Name: namespaces.Resource, Kind: "Namespace"}}, others...)
	return lookup.NewList([]*restmapper.APIGroupResources{{
		Group:              metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}},
		VersionedResources: map[string][]metav1.APIResource{"v1": all},
	}})
}

func (r *Rule) namesNamespaceLabel() bool { return len(r.namespaceLabels()) > 0 }

// namespaceLabels returns the labels that the rule ties to the namespace.
func (r *Rule) namespaceLabels() []string {
	ties, _ := r.tieLabels(coreCluster())
	t := namespaceTie(ties)
	if t.fromTemplate == "" {
		return t.overrides
	}
	return append(t.overrides, t.fromTemplate)
}

// tie is the labels whose values name the objects of one resource.
type tie struct {
	resource lookup.Resource
	// overrides come before the label from the template.
	overrides    []string
	fromTemplate string
}

// labelFields are the fields of resources.template.
type labelFields struct{ Group, Resource string }

var groupAsLabel = strings.NewReplacer(".", "_", "-", "_")

// tieLabels finds the labels for each of a cluster's resources. It also returns the overrides whose resource the cluster lacks.
func (r *Rule) tieLabels(cluster *lookup.List) (ties []tie, unknown []string) {
	overrides := map[lookup.Resource][]string{}
	taken := map[string]bool{}
	for _, label := range slices.Sorted(maps.Keys(r.Spec.Resources.Overrides)) {
		taken[label] = true
		named := schema.GroupResource(r.Spec.Resources.Overrides[label])
		if resource, found := cluster.Find(named); found {
			overrides[resource] = append(overrides[resource], label)
		} else {
			unknown = append(unknown, named.String())
		}
	}
	for _, resource := range cluster.All {
		t := tie{resource: resource, overrides: overrides[resource]}
		// Two groups may have the same kind. The first gets the label, so "service" is the built-in Service.
		if label := r.labelFromTemplate(resource); label != "" && !taken[label] {
			taken[label] = true
			t.fromTemplate = label
		}
		if t.fromTemplate != "" || t.overrides != nil {
			ties = append(ties, t)
		}
	}
	return ties, unknown
}

func (r *Rule) labelFromTemplate(resource lookup.Resource) string {
	if r.labelTemplate == nil {
		return ""
	}
	fields := labelFields{Group: groupAsLabel.Replace(resource.Group), Resource: resource.Singular}
	label, _ := r.labelTemplate.render(fields, len(fields.Group)+len(fields.Resource)) // a template that fails gives no label
	return label
}

// labelFor returns the label to select objects by, and whether a series with these labels is about the resource at all.
func (t tie) labelFor(has labelNames) (label string, isAbout bool) {
	if i := slices.IndexFunc(t.overrides, has.contains); i >= 0 {
		return t.overrides[i], true
	}
	isAbout = t.fromTemplate != "" && has.contains(t.fromTemplate)
	if t.overrides != nil {
		return t.overrides[0], isAbout
	}
	return t.fromTemplate, isAbout
}

package promrules

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// queryFields are the fields of a metricsQuery.
type queryFields struct {
	Series, LabelMatchers, GroupBy string
	GroupBySlice                   []string
	// LabelValuesByName has the wanted values of each label, with | between them.
	LabelValuesByName map[string]string
}

func (r *Rule) render(fields queryFields) (string, error) {
	return r.queryTemplate.render(fields, len(fields.Series)+len(fields.LabelMatchers))
}

// matcher asks for a label to have one of some values, or none of them.
type matcher struct {
	label   string
	values  []string
	negated bool
}

func (m matcher) String() string {
	if len(m.values) == 1 {
		return m.label + m.operator("=", "!=") + strconv.Quote(m.values[0])
	}
	escaped := make([]string, len(m.values))
	for i, value := range m.values {
		escaped[i] = regexp.QuoteMeta(value)
	}
	return m.label + m.operator("=~", "!~") + strconv.Quote(strings.Join(escaped, "|"))
}

func (m matcher) operator(plain, negated string) string {
	if m.negated {
		return negated
	}
	return plain
}

func equals(label string, values ...string) matcher { return matcher{label: label, values: values} }

// isSet works because to Prometheus, a label that is missing is empty.
func isSet(label string) matcher { return matcher{label: label, values: []string{""}, negated: true} }

var (
	labelSyntax = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	// plainText means the same between any of PromQL's quotes. LabelValuesByName puts
	// a caller's text where the rule's author chose, so it cannot be escaped, only checked.
	plainText = regexp.MustCompile(`^[a-zA-Z0-9_.:@-]*$`)
)

// matchersOf turns a caller's label selector into matchers.
func matchersOf(selector labels.Selector) ([]matcher, error) {
	requirements, _ := selector.Requirements()
	var matchers []matcher
	for _, r := range requirements {
		if !labelSyntax.MatchString(r.Key()) {
			return nil, fmt.Errorf("%q is not a Prometheus label: use letters, digits and underscores", r.Key())
		}
		m := equals(r.Key(), r.Values().List()...)
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
		case selection.NotEquals, selection.NotIn:
			m.negated = true
		case selection.Exists:
			m = isSet(r.Key())
		case selection.DoesNotExist:
			m = equals(r.Key(), "")
		default:
			return nil, fmt.Errorf("the label %s is compared by size, which Prometheus cannot do: use =, !=, in or notin", r.Key())
		}
		matchers = append(matchers, m)
	}
	return matchers, nil
}

func joinMatchers(matchers []matcher) string {
	texts := make([]string, len(matchers))
	for i, m := range matchers {
		texts[i] = m.String()
	}
	return strings.Join(texts, ",")
}

// query returns the PromQL for some matchers. Of two on one label, LabelValuesByName has the later.
// So the caller's own come first, and cannot replace the namespace or the objects.
func (b *binding) query(matchers []matcher) (string, error) {
	fields := queryFields{Series: b.series, LabelMatchers: joinMatchers(matchers)}
	if b.objectLabel != "" {
		fields.GroupBy = b.objectLabel
		fields.GroupBySlice = []string{b.objectLabel}
	}
	if b.rule.readsRawValues() {
		fields.LabelValuesByName = map[string]string{}
		for _, m := range matchers {
			if err := addRawValues(fields.LabelValuesByName, m); err != nil {
				return "", err
			}
		}
	}
	return b.rule.render(fields)
}

func (r *Rule) groupsByObject() bool { return strings.Contains(r.Spec.MetricsQuery, "GroupBy") }

func (r *Rule) readsRawValues() bool {
	return strings.Contains(r.Spec.MetricsQuery, "LabelValuesByName")
}

func addRawValues(byLabel map[string]string, m matcher) error {
	if m.negated {
		return nil // its values are the ones that the caller does not want
	}
	for _, value := range m.values {
		if !plainText.MatchString(value) {
			return fmt.Errorf("%.128q cannot go into this rule's query: use only letters, digits and _.:@-", value)
		}
	}
	byLabel[m.label] = strings.Join(m.values, "|")
	return nil
}

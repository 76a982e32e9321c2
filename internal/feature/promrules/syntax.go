package promrules

import (
	"errors"
	"regexp"
	"strings"

	"github.com/VictoriaMetrics/metricsql"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
)

// The parser only informs: it finds slips, and queries that can be shared or replaced. A backend may know
// syntax that it does not, so a query that it cannot read still loads, and every query is sent as written.
// It is VictoriaMetrics's, which reads PromQL and MetricsQL, and needs none of Prometheus's many modules.

// maxParsedBytes bounds the parser's recursion, which is as deep as a query's brackets.
const maxParsedBytes = 16 << 10

// errNotJudged means that a query has no syntax tree, but may well be right.
var errNotJudged = errors.New("the parser cannot judge this query")

func parseQuery(query string) (tree metricsql.Expr, err error) {
	if len(query) > maxParsedBytes {
		return nil, errNotJudged
	}
	// The parser panics where it finds a fault of its own. A reload of the rules must not end the adapter.
	defer func() {
		if recover() != nil {
			tree, err = nil, errNotJudged
		}
	}()
	tree, err = metricsql.Parse(query)
	// Each version of Prometheus adds functions, such as double_exponential_smoothing.
	if err != nil && strings.HasPrefix(err.Error(), "unsupported function") {
		return nil, errNotJudged
	}
	return tree, err
}

// onlySeriesOf returns the one series name that a selector can match, or "".
func onlySeriesOf(selector string) string {
	// A name before the braces counts even if the rest has a mistake, so that such a rule claims no other names.
	before, _, _ := strings.Cut(selector, "{")
	if name := strings.TrimSpace(before); dialect.ValidName(name) {
		return name
	}
	tree, _ := parseQuery(selector) // without a tree, it may match any name
	for _, filter := range FiltersOf(tree) {
		if IsName(filter) {
			return filter.Value
		}
	}
	return ""
}

// FiltersOf returns the matchers that all series of a selector meet. It returns nil for
// any other expression, and for MetricsQL's {a="1" or b="2"}.
func FiltersOf(e metricsql.Expr) []metricsql.LabelFilter {
	selector, isSelector := e.(*metricsql.MetricExpr)
	if !isSelector || len(selector.LabelFilterss) != 1 {
		return nil
	}
	return selector.LabelFilterss[0]
}

// IsName reports whether a matcher gives the series' whole name.
func IsName(f metricsql.LabelFilter) bool {
	return f.Label == "__name__" && !f.IsNegative && !f.IsRegexp && dialect.ValidName(f.Value)
}

// standInLabel marks where a request's matchers go. An example has label_matchers!="" in place of <<.LabelMatchers>>.
const standInLabel = "label_matchers"

// example renders metricsQuery for no request in particular.
func (r *Rule) example(series, objectLabel string) (string, error) {
	return r.render(queryFields{
		Series:        series,
		LabelMatchers: isSet(standInLabel).String(),
		GroupBy:       objectLabel,
		GroupBySlice:  []string{objectLabel},
	})
}

var plainField = regexp.MustCompile(`<<\s*\.(?:Series|LabelMatchers|GroupBy)\s*>>`)

// Outline returns the syntax tree that the queries for all requests have. In it, one
// matcher on standInLabel replaces the request's matchers. An error means that no such tree is known.
func (r *Rule) Outline(series, objectLabel string) (metricsql.Expr, error) {
	if r.readsRawValues() || strings.Contains(plainField.ReplaceAllString(r.Spec.MetricsQuery, ""), "<<") {
		return nil, errors.New("the template has logic, and could write another query for another request")
	}
	query, err := r.example(series, objectLabel)
	if err != nil {
		return nil, err
	}
	tree, err := parseQuery(query)
	if err != nil {
		return nil, err
	}
	if countStandIns(tree) != strings.Count(query, standInLabel) {
		return nil, errors.New("the request's matchers stand outside a plain selector, such as in a string")
	}
	return tree, nil
}

func countStandIns(tree metricsql.Expr) (count int) {
	metricsql.VisitAll(tree, func(e metricsql.Expr) {
		for _, filter := range FiltersOf(e) {
			if filter.Label == standInLabel {
				count++
			}
		}
	})
	return count
}

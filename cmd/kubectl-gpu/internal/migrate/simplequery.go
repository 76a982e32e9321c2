package migrate

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metricsql"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
)

// simpleQuery is a metricsQuery of the form "factor * combine(stat_over_time(series[window])) by (...)".
// Every part but the series may be missing. Any other query may mean something that no built-in metric does.
type simpleQuery struct {
	series, combine, stat string
	window                time.Duration
	factor                float64
}

// parseSimpleQuery takes the parts off from the outside in. A part that it does not know stays on, and is then no selector.
func parseSimpleQuery(rule *promrules.Rule, series string) (simpleQuery, bool) {
	rest, err := rule.Outline(series, "pod")
	if err != nil {
		return simpleQuery{}, false
	}
	var q simpleQuery
	q.factor, rest = cutFactor(rest)
	q.combine, rest = cutCombine(rest)
	q.stat, q.window, rest = cutStat(rest)
	q.series = unfilteredSeries(rest)
	return q, q.series != "" && q.factor > 0 && !math.IsInf(q.factor, 0)
}

func cutFactor(e metricsql.Expr) (factor float64, rest metricsql.Expr) {
	operation, isOperation := e.(*metricsql.BinaryOpExpr)
	if !isOperation {
		return 1, e
	}
	left, leftIsNumber := operation.Left.(*metricsql.NumberExpr)
	right, rightIsNumber := operation.Right.(*metricsql.NumberExpr)
	switch {
	case operation.Op == "*" && leftIsNumber:
		factor, rest = cutFactor(operation.Right)
		return factor * left.N, rest
	case operation.Op == "*" && rightIsNumber:
		factor, rest = cutFactor(operation.Left)
		return factor * right.N, rest
	case operation.Op == "/" && rightIsNumber:
		factor, rest = cutFactor(operation.Left)
		return factor / right.N, rest
	default:
		return 1, e
	}
}

func cutCombine(e metricsql.Expr) (combine string, rest metricsql.Expr) {
	call, isCall := e.(*metricsql.AggrFuncExpr)
	if !isCall {
		return "", e
	}
	isPlain := len(call.Args) == 1 && call.Limit == 0
	groupsWithout := strings.EqualFold(call.Modifier.Op, "without")
	isKnown := slices.Contains([]string{"avg", "sum", "max", "min"}, call.Name)
	if !isPlain || groupsWithout || !isKnown {
		return "", e
	}
	return call.Name, call.Args[0]
}

var statOfFunction = map[string]string{"avg_over_time": "avg", "max_over_time": "max", "min_over_time": "min", "last_over_time": "last"}

func cutStat(e metricsql.Expr) (stat string, window time.Duration, rest metricsql.Expr) {
	call, isCall := e.(*metricsql.FuncExpr)
	if !isCall || len(call.Args) != 1 || statOfFunction[call.Name] == "" {
		return "", 0, e
	}
	span, isSpan := call.Args[0].(*metricsql.RollupExpr)
	if !isSpan || span.ForSubquery() || span.Offset != nil || span.At != nil {
		return "", 0, e
	}
	const noStep = 0 // MetricsQL's [5i] counts a graph's steps, and so has no width here
	window = time.Duration(span.Window.Duration(noStep)) * time.Millisecond
	if window <= 0 {
		return "", 0, e
	}
	return statOfFunction[call.Name], window, span.Expr
}

// unfilteredSeries returns the name in a selector, or "". Its other matchers may
// only ask for a label to be set, since a built-in metric cannot filter.
func unfilteredSeries(e metricsql.Expr) (name string) {
	for _, filter := range promrules.FiltersOf(e) {
		asksForLabel := filter.IsNegative && !filter.IsRegexp && filter.Value == ""
		switch {
		case promrules.IsName(filter):
			name = filter.Value
		case !asksForLabel:
			return ""
		}
	}
	return name
}

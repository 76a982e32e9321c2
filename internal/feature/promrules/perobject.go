package promrules

import (
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metricsql"
)

// One query can serve all the HPAs of a namespace, if an object's value does not depend on the others.
// That holds for "sum(rate(x{...}[1m])) by (pod)". It does not for "topk(1, x{...})", or for a share of
// "scalar(sum(x{...}))". The check below allows only what is known to be safe.

var (
	aggregations = strings.Fields("sum avg min max count stddev stdvar group quantile")
	// seriesFunctions work on each series by itself. The histogram functions merge only its buckets.
	seriesFunctions = strings.Fields(`abs ceil floor round clamp clamp_min clamp_max exp ln log2 log10 sqrt sgn
		rate irate increase delta idelta deriv changes resets predict_linear histogram_quantile
		avg_over_time min_over_time max_over_time sum_over_time count_over_time last_over_time
		quantile_over_time stddev_over_time stdvar_over_time present_over_time`)
)

// isPerObject reports whether each value of a label gets a result that no other value's series can change.
func (r *Rule) isPerObject(object string) bool {
	tree, err := r.Outline("series", object)
	if err != nil {
		return false
	}
	isSafe := true
	metricsql.VisitAll(tree, func(step metricsql.Expr) {
		isSafe = isSafe && keepsApart(step, object)
	})
	return isSafe
}

// keepsApart judges one step of a query, without the steps inside it.
func keepsApart(step metricsql.Expr, object string) bool {
	switch step := step.(type) {
	case *metricsql.FuncExpr:
		return slices.Contains(seriesFunctions, strings.ToLower(step.Name))
	case *metricsql.AggrFuncExpr:
		isKnown := slices.Contains(aggregations, strings.ToLower(step.Name))
		return isKnown && step.Limit == 0 && lists(step.Modifier, "by", object)
	case *metricsql.BinaryOpExpr:
		matchesAllLabels := step.GroupModifier.Op == ""
		return matchesAllLabels || lists(step.GroupModifier, "on", object)
	default:
		return true // a selector, a range or a literal
	}
}

// lists reports whether a clause, such as "by (le, pod)", has that keyword and that label.
func lists(clause metricsql.ModifierExpr, keyword, label string) bool {
	return strings.EqualFold(clause.Op, keyword) && slices.Contains(clause.Args, label)
}

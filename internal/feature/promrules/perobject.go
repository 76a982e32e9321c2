package promrules

import (
	"regexp"
	"slices"
	"strings"
)

// One query can serve all the HPAs of a namespace, if an object's value does not depend on the others.
// That holds for "sum(rate(x{...}[1m])) by (pod)". It does not for "topk(1, x{...})", or for a share of
// "scalar(sum(x{...}))". The check below allows only the words that are known to be safe.

var (
	aggregations = strings.Fields("sum avg min max count stddev stdvar group quantile")
	// seriesFunctions work on each series by itself. The histogram functions merge only its buckets.
	seriesFunctions = strings.Fields(`abs ceil floor round clamp clamp_min clamp_max exp ln log2 log10 sqrt sgn
		rate irate increase delta idelta deriv changes resets predict_linear histogram_quantile
		avg_over_time min_over_time max_over_time sum_over_time count_over_time last_over_time
		quantile_over_time stddev_over_time stdvar_over_time present_over_time`)
	operators = strings.Fields("and or unless bool group_left group_right")

	quoted   = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'` + "|`[^`]*`|#.*")
	matchers = regexp.MustCompile(`\{[^{}]*\}`)
	grouping = regexp.MustCompile(`(?i)\b(by|on)\s*\(([^()]*)\)`)
	call     = regexp.MustCompile(`([\w:]+)\s*\(`)
)

// isPerObject reports whether each value of a label gets a result that no other value's series can change.
func (r *Rule) isPerObject(object string) bool {
	// A template with logic could write another query for other fields.
	if r.readsRawValues() || !isPlainSubstitution(r.Spec.MetricsQuery) {
		return false
	}
	const selected = "the_matchers"
	query, err := r.render(queryFields{Series: "series", LabelMatchers: selected, GroupBy: object})
	if err != nil {
		return false
	}
	bare := quoted.ReplaceAllString(query, " ")
	if strings.Count(bare, selected) != strings.Count(query, selected) {
		return false
	}
	bare = matchers.ReplaceAllString(bare, " ")

	groupedAggregations := 0
	for _, clause := range grouping.FindAllStringSubmatch(bare, -1) {
		if !slices.Contains(strings.Fields(strings.ReplaceAll(clause[2], ",", " ")), object) {
			return false
		}
		if strings.EqualFold(clause[1], "by") {
			groupedAggregations++
		}
	}
	count, allKnown := countAggregations(grouping.ReplaceAllString(bare, " "))
	return allKnown && count == groupedAggregations
}

func countAggregations(query string) (count int, allKnown bool) {
	for _, found := range call.FindAllStringSubmatch(query, -1) {
		switch word := strings.ToLower(found[1]); {
		case slices.Contains(aggregations, word):
			count++
		case !slices.Contains(seriesFunctions, word) && !slices.Contains(operators, word):
			return 0, false
		}
	}
	return count, true
}

var plainField = regexp.MustCompile(`<<\s*\.(?:Series|LabelMatchers|GroupBy)\s*>>`)

func isPlainSubstitution(template string) bool {
	return !strings.Contains(plainField.ReplaceAllString(template, ""), "<<")
}

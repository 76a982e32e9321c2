package promrules

import (
	"regexp"
	"strings"
)

var (
	quotedText = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`|#.*")
	// gluedGroup is a group's number with more of the name after it. Go reads $1_avg as a group called 1_avg.
	gluedGroup = regexp.MustCompile(`\$[0-9]+[a-zA-Z_]`)
)

// likelySlips finds common mistakes. They are only warnings, because prometheus-adapter loads such a file.
func (r *Rule) likelySlips() []string {
	var slips []string
	if !bracketsMatch(r.Spec.SeriesQuery) {
		slips = append(slips, "seriesQuery has a bracket without its partner")
	}
	if !bracketsMatch(r.Spec.MetricsQuery) {
		slips = append(slips, "metricsQuery has a bracket without its partner")
	}
	if strings.Contains(r.Spec.MetricsQuery, "{{") {
		slips = append(slips, "write the fields of metricsQuery between << and >>, and not between {{ and }}")
	}
	if gluedGroup.MatchString(r.Spec.Name.As) {
		slips = append(slips, "in name.as, write ${1} for $1 when letters follow it")
	}
	return slips
}

func bracketsMatch(query string) bool {
	query = quotedText.ReplaceAllString(query, "")
	for _, pair := range []string{"()", "[]", "{}"} {
		if strings.Count(query, pair[:1]) != strings.Count(query, pair[1:]) {
			return false
		}
	}
	return true
}

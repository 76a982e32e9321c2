package promrules

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// gluedGroup is a group's number with more of the name after it. Go reads $1_avg as a group called 1_avg.
var gluedGroup = regexp.MustCompile(`\$[0-9]+[a-zA-Z_]`)

// likelySlips finds common mistakes. They are only warnings, because prometheus-adapter loads such a file.
func (r *Rule) likelySlips() []string {
	slips := syntaxSlips("seriesQuery", r.Spec.SeriesQuery)
	if strings.Contains(r.Spec.MetricsQuery, "{{") {
		slips = append(slips, "write the fields of metricsQuery between << and >>, and not between {{ and }}")
	} else if query, err := r.example("series", "pod"); err == nil {
		slips = append(slips, syntaxSlips("metricsQuery", query)...)
	}
	if gluedGroup.MatchString(r.Spec.Name.As) {
		slips = append(slips, "in name.as, write ${1} for $1 when letters follow it")
	}
	return slips
}

func syntaxSlips(key, query string) []string {
	_, err := parseQuery(query)
	if err == nil || errors.Is(err, errNotJudged) {
		return nil
	}
	return []string{fmt.Sprintf("%s does not look like PromQL, so check its brackets and quotes; it is sent as it is: %.200s", key, err)}
}

package hpa

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	labelMatchers = regexp.MustCompile(`\{[^}]*\}`)
	seriesName    = regexp.MustCompile(`[\w:]+`)
	waitName      = regexp.MustCompile(`time_to_first_token|ttft|e2e_request_latency|request_queue_time`)
	tokenTimeName = regexp.MustCompile(`time_per_output_token|inter_token_latency|tpot`)
)

// GoalOptionForRule is GoalOptionFor for a rule's metric, whose own name may be anything. The query is empty if none was sent.
func GoalOptionForRule(series, query string) (option string, isRawLatency bool) {
	query = labelMatchers.ReplaceAllString(query, "")
	for _, name := range seriesName.FindAllString(cmp.Or(query, series), -1) {
		switch {
		case !givesTime(name, query):
		case waitName.MatchString(name):
			return "ttft", true
		case tokenTimeName.MatchString(name):
			return "tpot", true
		}
	}
	return "", false
}

// givesTime is false where a query reads a latency's histogram for something else, such as the rate of requests.
func givesTime(name, query string) bool {
	switch {
	case strings.HasSuffix(name, "_count"), strings.HasSuffix(name, "_total"):
		return false
	case query == "":
		return true
	case strings.HasSuffix(name, "_bucket"):
		return strings.Contains(query, "histogram_quantile")
	case strings.HasSuffix(name, "_sum"):
		return strings.Contains(query, "/")
	default:
		return true
	}
}

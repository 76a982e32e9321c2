package promrules

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

const oneRule = "rules:\n- seriesQuery: up\n  metricsQuery: up\n"

var mistakes = map[string]string{
	"":                                              `write "rules: []"`,
	"rule: []":                                      `f:1: rule: unknown key: did you mean "rules"?`,
	"rules:\n- metricsQuery: up":                    `rules[0].seriesQuery: give a series selector`,
	"rules:\n- seriesQuery: up":                     `rules[0].metricsQuery: give a query`,
	oneRule + "  name: {matches: (}":                `f:4: rules[0].name.matches: write a regular expression`,
	oneRule + "  name: {matches: (a)(b)}":           `rules[0].name.as: matches has 2 groups`,
	oneRule + "  seriesFilters: [{}]":               `f:4: rules[0].seriesFilters[0]: set either is or isNot`,
	oneRule + "  resources: {template: x}":          `it must hold <<.Resource>>`,
	oneRule + "  resources: {overrides: {pod: {}}}": `name the resource`,
	"rules:\n- seriesQuery: up\n  metricsQuery: <<.Serie>>": `f:3: rules[0].metricsQuery: write fields between << and >>`,
}

func TestMistakesNameTheLineAndTheFix(t *testing.T) {
	for text, want := range mistakes {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestResourceRulesOnlyWarn(t *testing.T) {
	example, err := os.ReadFile("../../../deploy/examples/rules.yaml")
	if err != nil {
		t.Fatal(err)
	}
	file, err := Parse("f", append(example, "resourceRules: {cpu: {containerQuery: x}, window: 5m}"...))
	if err != nil || len(file.All()) != 2 || len(file.Warnings) != 1 || !strings.Contains(file.Warnings[0], "metrics-server") {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestOnlyQueriesThatKeepObjectsApartAreShared(t *testing.T) {
	const series = "<<.Series>>{<<.LabelMatchers>>}"
	for query, want := range map[string]bool{
		series: true,
		"sum(rate(" + series + "[1m])) by (<<.GroupBy>>)":                      true,
		"histogram_quantile(0.9, sum by (le, <<.GroupBy>>) (" + series + "))":  true,
		"sum(" + series + ") by (pod) / on (pod) sum(" + series + ") by (pod)": true,
		"sum(" + series + ")": false,
		"sum(" + series + ") by (pod) * on (pod) group_left (node) info":           true,
		"sum(" + series + ") # by (pod)":                                           false,
		"sum(" + series + ") by (pod) limit 1":                                     false,
		series + " / ignoring (pod) group_left other":                              false,
		`up{<<.LabelMatchers>> or job="a"}`:                                        false,
		`up{note='<<.LabelMatchers>>'}`:                                            false,
		"function_of_tomorrow(" + series + ")":                                     false,
		"sum(" + series:                                                            false,
		"topk(1, " + series + ")":                                                  false,
		series + " / scalar(sum(" + series + "))":                                  false,
		series + " / on () group_left sum(" + series + ") by (pod)":                false,
		"max(" + series + ") without (pod)":                                        false,
		`label_replace(sum(` + series + `) by (pod), "pod", "web-0", "pod", ".*")`: false,
		`up{pod=~"<<index .LabelValuesByName "pod">>"}`:                            false,
	} {
		file, err := Parse("f", fmt.Appendf(nil, "rules: [{seriesQuery: up, metricsQuery: %q}]", query))
		if err != nil {
			t.Fatal(err)
		}
		if got := file.Custom[0].isPerObject("pod"); got != want {
			t.Errorf("%s: got %v", query, got)
		}
	}
}

func TestOnlySeries(t *testing.T) {
	for selector, want := range map[string]string{
		` up `:                               "up",
		`up{job="a"`:                         "up",
		`{job="a",__name__='up'}`:            "up",
		`{"up",job="a"}`:                     "up",
		`{__name__=~"up"}`:                   "",
		`{__name__!="up"}`:                   "",
		`{note=',__name__="up"'}`:            "",
		`{__name__="up" or __name__="down"}`: "",
	} {
		if got := onlySeriesOf(selector); got != want {
			t.Errorf("%s: got %q, want %q", selector, got, want)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add(testRules, "http_requests_total")
	for text := range mistakes {
		f.Add(text, "up")
	}
	f.Fuzz(func(t *testing.T, text, series string) {
		file, err := Parse("f", []byte(text))
		if err != nil {
			return
		}
		for _, rule := range file.All() {
			rule.isPerObject("pod")
			name := rule.nameOf(series)
			couldBeListed := rule.OnlySeries() == "" || rule.OnlySeries() == series
			if name != "" && couldBeListed && !rule.MayGive(name) {
				t.Errorf("the rule gives %q, and says that it cannot", name)
			}
		}
	})
}

// FuzzCallersText checks that a value comes back whole from the matcher, so that none of it can be PromQL.
func FuzzCallersText(f *testing.F) {
	f.Add(`a"} or up{x="`, `.*|\`)
	f.Fuzz(func(t *testing.T, first, second string) {
		if !utf8.ValidString(first) || !utf8.ValidString(second) {
			return
		}
		pattern, err := strconv.Unquote(strings.TrimPrefix(equals("pod", first, second).String(), "pod=~"))
		if err != nil {
			t.Fatal(err)
		}
		matches := regexp.MustCompile("^(?:" + pattern + ")$").MatchString
		if !matches(first) || !matches(second) || matches(first+second+"x") {
			t.Errorf("%q does not match just %q and %q", pattern, first, second)
		}
	})
}

func TestSlipsDrawAWarning(t *testing.T) {
	for rule, want := range map[string]string{
		`seriesQuery: 'up{a=""', metricsQuery: up`:                                        "seriesQuery does not look like PromQL",
		`seriesQuery: up, metricsQuery: "avg((<<.Series>>)"`:                              "metricsQuery does not look like PromQL",
		`seriesQuery: up, metricsQuery: "{{.Series}}"`:                                    "between << and >>",
		`seriesQuery: up, metricsQuery: up, name: {matches: (.*), as: $1_x}`:              "${1}",
		`seriesQuery: up, metricsQuery: "sum(up) by pod"`:                                 "metricsQuery does not look like PromQL",
		`seriesQuery: '{"a.b","c.d"="e"}', metricsQuery: 'sum by ("c.d") (up)'`:           "",
		`seriesQuery: up, metricsQuery: "double_exponential_smoothing(up[5m], 0.5, 0.5)"`: "",
		`seriesQuery: up, metricsQuery: "WITH (r = rate(up)) r default 0"`:                "",
		`seriesQuery: up, metricsQuery: "` + strings.Repeat("(", maxParsedBytes+1) + `"`:  "",
		`seriesQuery: 'up{a=~"[(]"}', metricsQuery: up`:                                   "",
	} {
		file, err := Parse("f", []byte("rules: [{resources: {template: <<.Resource>>}, "+rule+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(file.Warnings, "")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", rule, got, want)
		}
	}
}

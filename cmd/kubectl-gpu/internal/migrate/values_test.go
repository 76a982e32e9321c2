package migrate

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
)

const rulesWithDefaults = `rules:
  - {seriesQuery: '{__name__=~"^container_.*",pod!=""}', name: {matches: ^container_(.*)_total$}, metricsQuery: a}
  - {seriesQuery: '{namespace!="",__name__!~"^container_.*"}', metricsQuery: b}
  - {seriesQuery: '{namespace!="",__name__!~"^container_.*"}', name: {matches: ^(.*)_total$}, metricsQuery: c}
  - {seriesQuery: mine, metricsQuery: d}
externalRules: [{seriesQuery: queue, metricsQuery: e}]
`

func plannerWithDefaults(t *testing.T, metrics ...*Metric) *planner {
	t.Helper()
	rules, err := promrules.Parse("f", []byte(rulesWithDefaults))
	if err != nil {
		t.Fatal(err)
	}
	return &planner{Plan: &Plan{Metrics: metrics}, rules: rules}
}

func TestDefaultRulesKeepOnlyTheNamesInUse(t *testing.T) {
	for name, want := range map[string][]string{
		"mine":        {"mine"},
		`a"} or {b="`: {"mine"},
		"jobs":        {`{__name__=~"container_jobs_total",pod!=""}`, `{namespace!="",__name__=~"jobs"}`, `{namespace!="",__name__=~"jobs_total"}`, "mine"},
		"container_x": {`{__name__=~"container_container_x_total",pod!=""}`, "mine"},
	} {
		p := plannerWithDefaults(t, &Metric{Name: name, canBeLeft: true, hasOwnRule: name == "mine"}, &Metric{Name: "gpu_utilization"})
		var got []string
		for _, spec := range p.customRules() {
			got = append(got, spec.SeriesQuery)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestReplaceTakesOnlyTheOtherAdaptersExternalAPI(t *testing.T) {
	for owner, want := range map[string]bool{"": true, "a/other": true, "keda/keda": false} {
		p := plannerWithDefaults(t)
		p.replace, p.slots = true, slots{other: "a/other", otherCustom: []string{"v1beta1"}, external: owner}
		if v := p.chartValues(); v.APIService.External != want || v.Forwarding.Enabled || *v.APIService.V1beta1 {
			t.Errorf("%q: got %+v", owner, v)
		}
	}
}

func TestEachFlagIsCarriedOrNamed(t *testing.T) {
	for _, test := range []struct{ args, maxAge, extraArgs, dropped string }{
		{"--config=f --prometheus-url=http://p", "10m", "", ""},
		{"--metrics-relist-interval=1m -v=4", "1m", "--metrics-relist-interval=1m", "--v"},
		{"--metrics-max-age 1h --prometheus-verb=POST", "1h", "--prometheus-verb=POST", ""},
		{"--metrics-max-age=$(AGE) --prometheus-url=http://a:b@p", "10m", "", "--metrics-max-age --prometheus-url"},
	} {
		var v Values
		dropped := v.carryFlags(flagsOf(strings.Fields(test.args)))
		if v.Rules.MaxAge != test.maxAge || strings.Join(v.ExtraArgs, " ") != test.extraArgs || strings.Join(dropped, " ") != test.dropped {
			t.Errorf("%s: got %+v, and dropped %v", test.args, v, dropped)
		}
	}
}

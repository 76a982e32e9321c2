package chartvalues

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMistakesAreNamedByTheirKeyInTheValues(t *testing.T) {
	const signal = "config: {signals: [{name: mine, series: s, type: gage}]}"
	for _, test := range []struct {
		files []string
		want  string
	}{
		{[]string{"config: {signls: []}"}, "config.signls: unknown key"},
		{[]string{signal}, "config.signals[0].type: "},
		{[]string{"gpu-metrics-adapter: {" + signal + "}"}, "config.signals[0].type: "},
		{[]string{signal, "config: {dialects: {}}"}, "config.signals[0].type: "},
		{[]string{signal, "config: {signals: []}"}, ""},
		{[]string{"config: text"}, "config: must be"},
		{[]string{"rules: {custom: [{seriesQuery: a, metricsQuery: '<<'}]}"}, "rules.custom[0].metricsQuery: "},
		{[]string{"rules: {external: [{seriesQuery: a, metricQuery: b}]}"}, "rules.external[0].metricQuery: unknown key"},
		{[]string{"rules: [{seriesQuery: a}]"}, "use --rules"},
		{[]string{"config: {prometheus: {http: {tls_config: {ca_file: /only/in/the/pod}}}}"}, ""},
		{[]string{""}, ""},
		{[]string{"rules: {default: true}"}, "rules.default: "},
		{[]string{"rules: {default: false, existing: mine, custom: []}"}, ""},
		{[]string{"rules: {existing: mine}", "rules: {custom: [{seriesQuery: a, metricsQuery: b}]}"}, "1.yaml: rules.existing: "},
		{[]string{"config: {signls: []}", "config: {signals: []}"}, "0.yaml: config.signls: "},
	} {
		var paths []string
		for i, text := range test.files {
			path := filepath.Join(t.TempDir(), fmt.Sprint(i, ".yaml"))
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			paths = append(paths, path)
		}
		_, err := Check(paths)
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %q", test.files, err, test.want)
		}
	}
}

func TestThePlatformsValuesAreValid(t *testing.T) {
	paths, _ := filepath.Glob("../../deploy/values/*.yaml")
	if len(paths) == 0 {
		t.Fatal("there are no values files")
	}
	for _, path := range paths {
		if _, err := Check([]string{path}); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

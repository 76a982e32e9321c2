package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
)

const clean = `version: 1
prometheus:
  match: [cluster=prod]
signals:
  - {name: a, series: one, type: counter}
  - {name: b, series: two, type: counter}
`

func TestReadsTheSameHoweverItWasSaved(t *testing.T) {
	want, err := Parse("f", []byte(clean))
	if err != nil || len(want.Choices.Custom) != 2 {
		t.Fatal(want, err)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"byte-order mark and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":                   wide,
		"comments and markers":     "# note\n---\n" + strings.ReplaceAll(clean, "\n", " # note\n") + "---\n",
		"anchors":                  "x-rate: &rate {type: counter}\n" + strings.ReplaceAll(clean, "type: counter", "<<: *rate"),
		"words in capitals":        strings.ReplaceAll(clean, "counter", "COUNTER"),
		"empty sections":           clean + "dialects:\n",
	} {
		if got, err := Parse("f", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, %+v", name, err, got)
		}
	}
}

const ownGateway = "gateways: [{name: own, pods: {app: a}, serves: {app: b}, witness: {series: up}, arrived: {series: asked}, "

var mistakes = map[string]string{
	"":                                     `the file is empty`,
	"version: 2":                           `f:1: version: write "version: 1"`,
	"version: 1\nsignal: []":               `f:2: signal: unknown key: did you mean "signals"?`,
	"version: 1\nsignals: {a: b}":          `f:2: signals: must be a list`,
	"version: 1\n---\nversion: 1":          `line 3: a second document`,
	"version: 1\nversion: 1":               `f:2: version: appears twice`,
	"version: 1\n\tsignals: []":            `line 2`,
	"version: 1\nx-a: &a {<<: *a}\n<<: *a": `must be a set of`,
	clean + "  - name: c\n    series: x\n    scale: lots":                            `f:9: signals[2].scale: must be a number`,
	clean + "  - {name: a, series: x}":                                               `f:7: signals[2].name: "a" is defined twice`,
	clean + "  - {name: gpu_utilization, series: x}":                                 `is built in`,
	clean + "  - {name: c, series: 'rate(x[1m])'}":                                   `f:7: signals[2].series: give one exact`,
	clean + "  - {name: a/b, series: x}":                                             `signals[2].name`,
	clean + "  - {name: c, series: x, type: gaugge}":                                 `did you mean "gauge"?`,
	clean + "  - {name: c, series: x, type: histogram, quantile: 95}":                `between 0 and 1`,
	clean + "  - {name: c, series: x, scale: .nan, min: 5, max: 1}":                  `min must be below max`,
	clean + "  - {name: c, series: x, object: {kind: Service}}":                      `set either name, or name_label`,
	clean + "gateways: [{name: endpoint-picker, namespace: other}]":                  `an InferencePool names its own picker`,
	clean + "gateways: [{name: dynamo}]":                                             `give only its namespace`,
	clean + "gateways: [{name: own}]":                                                `gateways[0].witness`,
	clean + ownGateway + "namespace: edge}]":                                         `needs a key with {namespace}`,
	clean + ownGateway + "keys: {route: '{model}'}}]":                                `only {namespace} and {name} are filled in`,
	clean + "dialects: {enable: [tek]}":                                              `f:7: dialects.enable[0]: "tek" is not a dialect`,
	"version: 1\nprometheus:\n  exporterMatch: []":                                   `did you mean "exporter_match"?`,
	"version: 1\nprometheus: {http: {basic_auth: hunter2}}":                          `prometheus.http.basic_auth: must be a set of`,
	"version: 1\nprometheus: {http: {basic_auth: {password:hunter2}}}":               `unknown key`,
	"version: 1\nprometheus: {http: {proxy_url: 'http://me:hunter2@[bad'}}":          `must be a valid URL`,
	"version: 1\nprometheus: {http: {bearer_token: hunter2}, google: {}}":            `at most one of`,
	"version: 1\nprometheus:\n  http: {bearer_token: hunter2, bearer_token_file: x}": `f:3: prometheus.http: at most one of`,
}

func TestMistakesNameTheLineAndTheFix(t *testing.T) {
	for text, want := range mistakes {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\ngot  %v\nwant %s, and no secret", text, err, want)
		}
	}
}

func TestASignalMayHaveAnyNameThatTheAPIAllows(t *testing.T) {
	for _, name := range []string{"vllm:num_requests_waiting", "custom.googleapis.com|queue", "DCGM-util"} {
		if _, err := Parse("f", []byte(clean+"  - {name: '"+name+"', series: x}")); err != nil {
			t.Error(err)
		}
	}
}

func TestLimits(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big.yaml")
	if err := os.WriteFile(path, make([]byte, maxBytes+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("got %v, want the size limit", err)
	}
	many := func(item string) string { return "[" + strings.Repeat(item+",", 1000) + "]" }
	bomb := "version: 1\nx-m: &m " + many("a=b") + "\nx-s: &s {match: *m}\nx-d: &d {signals: " + many("*s") + "}\ndialects: {define: " + many("*d") + "}"
	if _, err := Parse("f", []byte(bomb)); err == nil || !strings.Contains(err.Error(), "aliases expand") {
		t.Errorf("got %.200v, want the alias limit", err)
	}
}

// The documented example doubles as the stored sample of format 1, which every later release must open.
func TestDocumentedExample(t *testing.T) {
	const path = "../../deploy/examples/config.yaml"
	text, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	config, err := Parse(path, text)
	if err != nil || len(config.Choices.Custom) != 3 || len(config.Choices.Dialects) != 1 || config.Auth.HTTP.HTTPHeaders == nil {
		t.Errorf("got %+v, %v", config, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if config, err := Parse("f", []byte(text)); err == nil {
			if _, err := dialect.NewCatalog(config.Choices); err != nil {
				t.Errorf("accepted, but unusable: %v", err)
			}
		}
	})
}

func TestADialectIsNamedInAnyCase(t *testing.T) {
	got, err := Parse("f", []byte("version: 1\ndialects: {disable: [VLLM]}"))
	if err != nil || !reflect.DeepEqual(got.Choices.Disable, []string{"vllm"}) {
		t.Errorf("got %q, %v", got.Choices.Disable, err)
	}
}

package config

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/strictyaml"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// seriesSpec is what a signal and a dialect's row have in common.
type seriesSpec struct {
	Series string   `yaml:"series"`
	Match  []string `yaml:"match"`
	Scale  *float64 `yaml:"scale"`
}

type signalSpec struct {
	Name     string      `yaml:"name"`
	Type     string      `yaml:"type"`
	Source   seriesSpec  `yaml:",inline"`
	Quantile float64     `yaml:"quantile"`
	Min      float64     `yaml:"min"`
	Max      *float64    `yaml:"max"`
	Combine  string      `yaml:"combine"`
	By       []string    `yaml:"by"`
	Pod      *familySpec `yaml:"pod"`
	Object   *objectSpec `yaml:"object"`
}

type familySpec struct {
	Namespace string `yaml:"namespace_label"`
	Pod       string `yaml:"name_label"`
	Container string `yaml:"container_label"`
}

type objectSpec struct {
	Kind           string `yaml:"kind"`
	Name           string `yaml:"name"`
	NameLabel      string `yaml:"name_label"`
	Namespace      string `yaml:"namespace"`
	NamespaceLabel string `yaml:"namespace_label"`
}

// isServable reports whether an HPA may use a name. It is a segment of the request's path.
func isServable(name string) bool {
	isText := utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
	return name != "" && isText && len(content.IsPathSegmentName(name)) == 0
}

func (c *checker) signals(specs []signalSpec) []dialect.Custom {
	var customs []dialect.Custom
	for i, spec := range specs {
		path := strictyaml.Item("signals", i)
		switch {
		case !isServable(spec.Name):
			c.Fail(path+".name", "give the name that HPAs will use, on one line and without / or %%")
		case isReserved(spec.Name):
			c.Fail(path+".name", "%q is built in: choose another name, or feed it through dialects.define", spec.Name)
		case slices.ContainsFunc(customs, func(other dialect.Custom) bool { return other.Metric.Name == spec.Name }):
			c.Fail(path+".name", "%q is defined twice: rename one", spec.Name)
		}
		customs = append(customs, c.signal(path, spec))
	}
	return customs
}

// isReserved leaves out the latencies and the metrics of gateways. Config version 1 is older than they are, so a file may define those names, and its definition wins.
func isReserved(name string) bool {
	metric, builtin := gpu.LookupMetric(name)
	return builtin && !slices.Contains([]gpu.Kind{gpu.Histogram, gpu.HeldAtGateway, gpu.GatewayHistogram}, metric.Kind)
}

func (c *checker) signal(path string, spec signalSpec) dialect.Custom {
	type shape struct{ counter, histogram bool }
	is := strictyaml.Choose(c.Checker, path+".type", spec.Type, map[string]shape{"": {}, "gauge": {}, "counter": {counter: true}, "histogram": {true, true}})

	// The prefix keeps a signal called "power" apart from the built-in one.
	signal := gpu.Signal("custom/" + spec.Name)
	source := dialect.Source{
		Dialect: "config",
		Series:  c.series(path, signal, spec.Source),
		Traits:  gpu.Traits{Scope: gpu.PerPod, Counter: is.counter, Valid: gpu.Range{Min: spec.Min, Max: *cmp.Or(spec.Max, new(float64(gpu.MaxValue)))}},
		Layout:  dialect.Layout{Owners: c.family(path+".pod", spec.Pod), Engine: spec.By, EveryLabelIsEngine: spec.By == nil, EnginesEnd: true, Histogram: is.histogram},
	}
	if valid := source.Valid; !(valid.Min < valid.Max && valid.Min >= -gpu.MaxValue && valid.Max <= gpu.MaxValue) {
		c.Fail(path+".max", "min must be below max, and both within ±%g", float64(gpu.MaxValue))
	}
	if spec.Object != nil {
		source.Scope, source.Layout.Object = c.object(path, spec)
	}

	combines := map[string]gpu.Combine{"": gpu.Sum}
	for _, combine := range gpu.Combines() {
		combines[string(combine)] = combine
	}
	metric := gpu.Metric{Name: spec.Name, Scope: source.Scope, Signals: []gpu.Signal{signal}, Quantile: spec.Quantile}
	switch {
	case is.histogram:
		metric.Kind, combines[""] = gpu.Histogram, gpu.Mean
		source.Name = strings.TrimSuffix(source.Name, "_bucket") + "_bucket"
		if !(spec.Quantile > 0 && spec.Quantile < 1) {
			c.Fail(path+".quantile", "a histogram needs a quantile between 0 and 1, such as 0.95")
		}
	case c.Has(path + ".quantile"):
		c.Fail(path+".quantile", "only a histogram has a quantile: add \"type: histogram\", or remove it")
	}
	metric.Combine = strictyaml.Choose(c.Checker, path+".combine", spec.Combine, combines)
	return dialect.Custom{Metric: metric, Source: source}
}

func (c *checker) object(path string, spec signalSpec) (gpu.Scope, *dialect.Object) {
	o := spec.Object
	switch {
	case spec.Pod != nil:
		c.Fail(path+".pod", "a signal belongs to pods or to an object: remove one of the two")
	case (o.Name == "") == (o.NameLabel == ""):
		c.Fail(path+".object", "set either name, or name_label for the label that holds it")
	case o.Namespace != "" && o.NamespaceLabel != "":
		c.Fail(path+".object.namespace_label", "set either namespace or namespace_label")
	}
	scope := strictyaml.Choose(c.Checker, path+".object.kind", o.Kind, map[string]gpu.Scope{"Deployment": gpu.PerDeployment, "Service": gpu.PerService})
	return scope, &dialect.Object{Name: o.Name, NameLabel: o.NameLabel, Namespace: o.Namespace, NamespaceLabel: o.NamespaceLabel}
}

func (c *checker) series(path string, signal gpu.Signal, spec seriesSpec) dialect.Series {
	if !dialect.ValidName(spec.Series) {
		c.Fail(path+".series", "give one exact Prometheus metric name; label matchers go under match")
	}
	scale := *cmp.Or(spec.Scale, new(1.0))
	if !(scale > 0) || math.IsInf(scale, 0) {
		c.Fail(path+".scale", "must be above 0, such as 100 for a ratio that is to be a percentage")
	}
	return dialect.Series{Signal: signal, Name: spec.Series, Match: c.matchers(path+".match", spec.Match), Scale: scale}
}

func (c *checker) family(path string, spec *familySpec) []dialect.Family {
	if spec == nil {
		return nil
	}
	if spec.Namespace == "" || spec.Pod == "" {
		c.Fail(path, "set both namespace_label and name_label")
	}
	return []dialect.Family{dialect.Family(*spec)}
}

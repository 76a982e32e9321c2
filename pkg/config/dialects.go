package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/strictyaml"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

type dialectSpec struct {
	Name   string      `yaml:"name"`
	Pod    *familySpec `yaml:"pod"`
	Device struct {
		UUID   []string `yaml:"uuid_labels"`
		Index  []string `yaml:"index_labels"`
		Slice  []string `yaml:"slice_labels"`
		Engine []string `yaml:"engine_labels"`
	} `yaml:"device"`
	Signals []struct {
		Signal  string     `yaml:"signal"`
		Source  seriesSpec `yaml:",inline"`
		Only    string     `yaml:"only"`
		Sharing string     `yaml:"sharing"`
	} `yaml:"signals"`
}

var dialectName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_.-]{0,127}$`)

func (c *checker) dialects(specs []dialectSpec) []dialect.Dialect {
	var dialects []dialect.Dialect
	for i, spec := range specs {
		path := strictyaml.Item("dialects.define", i)
		if !dialectName.MatchString(spec.Name) || slices.Contains(dialect.Names(dialects), spec.Name) {
			c.Fail(path+".name", "give each dialect a name of its own, in letters, digits and dashes")
		}
		dialects = append(dialects, c.dialect(path, spec))
	}
	return dialects
}

// dialect starts from the built-in one of that name, if any, and changes only what the spec sets.
func (c *checker) dialect(path string, spec dialectSpec) dialect.Dialect {
	d := dialect.Dialect{Name: spec.Name, Layout: dialect.Layout{UUID: []string{"uuid"}, Index: []string{"gpu"}}}
	builtin := dialect.Builtin()
	if i := slices.Index(dialect.Names(builtin), spec.Name); i >= 0 {
		d, d.OptIn = builtin[i], false
	} else if len(spec.Signals) == 0 {
		c.Fail(path+".name", "a new dialect needs signals; to change a built-in one, %s", strictyaml.Suggest(spec.Name, dialect.Names(builtin)))
	}
	override := func(labels *[]string, with []string) {
		if with != nil {
			*labels = with
		}
	}
	override(&d.Layout.UUID, spec.Device.UUID)
	override(&d.Layout.Index, spec.Device.Index)
	override(&d.Layout.Slice, spec.Device.Slice)
	override(&d.Layout.Engine, spec.Device.Engine)
	d.Layout.Owners = append(c.family(path+".pod", spec.Pod), d.Layout.Owners...)

	signals := map[string]gpu.Signal{}
	for _, signal := range gpu.Signals() {
		signals[string(signal)] = signal
	}
	var rows []dialect.Series
	for i, row := range spec.Signals {
		at := strictyaml.Item(path+".signals", i)
		series := c.series(at, strictyaml.Choose(c.Checker, at+".signal", row.Signal, signals), row.Source)
		series.Only = strictyaml.Choose(c.Checker, at+".only", row.Only, map[string]dialect.Partitioning{
			"": dialect.AnyDevice, "whole": dialect.WholeOnly, "slices": dialect.SlicesOnly,
		})
		series.Sharing = strictyaml.Choose(c.Checker, at+".sharing", row.Sharing, map[string]dialect.Sharing{
			"": dialect.Copies, "copies": dialect.Copies, "shares": dialect.Shares, "detect": dialect.CopiesOrShares,
		})
		rows = append(rows, series)
		d.Series = slices.DeleteFunc(d.Series, func(s dialect.Series) bool { return s.Signal == series.Signal })
	}
	d.Series = append(d.Series, rows...)
	return d
}

// dialectNames checks the names to enable and disable, and gives each the case of its definition.
func (c *checker) dialectNames(choices *dialect.Choices) {
	known := dialect.Names(slices.Concat(choices.Dialects, dialect.Builtin()))
	for _, g := range slices.Concat(choices.Gateways, builtinGateways()) {
		known = append(known, g.Name)
	}
	check := func(path string, names []string) {
		for i, name := range names {
			if slices.Contains(known, name) {
				continue
			}
			if match := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) }); match >= 0 {
				names[i] = known[match]
			} else {
				c.Fail(strictyaml.Item(path, i), "%q is not a dialect: %s", name, strictyaml.Suggest(name, known))
			}
		}
	}
	check("dialects.enable", choices.Enable)
	check("dialects.disable", choices.Disable)
}

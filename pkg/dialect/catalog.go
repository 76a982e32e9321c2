package dialect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Catalog is everything that one configuration serves and reads. It is immutable.
type Catalog struct {
	metrics  []gpu.Metric
	sources  map[gpu.Signal][]*Source
	match    []Matcher
	gateways []Gateway
}

// Choices adjust the built-in catalog. The zero value changes nothing.
type Choices struct {
	// Enable switches on opt-in dialects, and Disable switches off any.
	Enable, Disable []string
	// Dialects rank above the built-in ones, and replace one of the same name.
	Dialects []Dialect
	// Custom metrics are served beside the built-in ones, and replace one of the same name.
	Custom []Custom
	// Gateways rank above the built-in ones. Disable takes their names too.
	Gateways []Gateway
	// Match applies to every query, and ExporterMatch to those for hardware.
	Match, ExporterMatch []Matcher
}

// Custom is a user's metric with the one source that feeds it.
type Custom struct {
	Metric gpu.Metric
	Source Source
}

// NewCatalog applies choices to the built-in dialects and metrics.
func NewCatalog(choices Choices) (*Catalog, error) {
	dialects := slices.Concat(choices.Dialects, slices.DeleteFunc(Builtin(), func(d Dialect) bool {
		return slices.Contains(Names(choices.Dialects), d.Name)
	}))
	gateways := withGateways(choices.Gateways)
	for _, name := range slices.Concat(choices.Enable, choices.Disable) {
		isGateway := slices.ContainsFunc(gateways, func(g Gateway) bool { return g.Name == name })
		if !slices.Contains(Names(dialects), name) && !isGateway {
			return nil, fmt.Errorf("unknown dialect %q: choose from %s", name, strings.Join(Names(dialects), ", "))
		}
	}
	c := &Catalog{metrics: gpu.Metrics(), sources: map[gpu.Signal][]*Source{}, match: choices.Match}
	add := func(source Source) {
		source.Match = slices.Concat(source.Match, choices.Match)
		if source.Scope.Hardware() {
			source.Match = append(source.Match, choices.ExporterMatch...)
		}
		c.sources[source.Signal] = append(c.sources[source.Signal], &source)
	}
	for _, d := range dialects {
		if slices.Contains(choices.Disable, d.Name) || d.OptIn && !slices.Contains(choices.Enable, d.Name) {
			continue
		}
		for _, series := range d.Series {
			traits, _ := series.Signal.Traits()
			layout := d.Layout
			layout.Histogram = layout.Histogram || traits.Histogram
			layout.EnginesEnd = layout.EnginesEnd || series.EnginesEnd
			add(Source{Series: series, Traits: traits, Dialect: d.Name, Layout: layout, mayBeRenamed: d.MayBeRenamed})
		}
	}
	c.gateways = slices.DeleteFunc(gateways, func(g Gateway) bool { return slices.Contains(choices.Disable, g.Name) })
	for _, g := range c.gateways {
		for _, source := range g.sources() {
			add(source)
		}
	}
	for _, custom := range choices.Custom {
		c.metrics = slices.DeleteFunc(c.metrics, func(m gpu.Metric) bool { return m.Name == custom.Metric.Name })
		c.metrics = append(c.metrics, custom.Metric)
		add(custom.Source)
	}
	return c, nil
}

// Names returns the names of dialects.
func Names(dialects []Dialect) []string {
	names := make([]string, len(dialects))
	for i, d := range dialects {
		names[i] = d.Name
	}
	return names
}

// Metrics lists what is served. The caller must not change it.
func (c *Catalog) Metrics() []gpu.Metric { return c.metrics }

// Metric finds a served metric.
func (c *Catalog) Metric(name string) (gpu.Metric, bool) {
	for i := range c.metrics {
		if c.metrics[i].Name == name {
			return c.metrics[i], true
		}
	}
	return gpu.Metric{}, false
}

// Sources lists where a signal may come from, the preferred first.
func (c *Catalog) Sources(signal gpu.Signal) []*Source { return c.sources[signal] }

// Gateways lists the kinds of gateway that are looked for. The caller must not change them.
func (c *Catalog) Gateways() []Gateway { return c.gateways }

// Match returns the matchers that every query must have. The caller must not change them.
func (c *Catalog) Match() []Matcher { return c.match }

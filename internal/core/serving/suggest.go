package serving

import (
	"regexp"
	"strings"
	"sync"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/strictyaml"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// builtinCatalog has none of the operator's own names, which may tell of other tenants.
var builtinCatalog = sync.OnceValue(func() *dialect.Catalog {
	catalog, _ := dialect.NewCatalog(dialect.Choices{}) // only a choice can be wrong
	return catalog
})

func builtinNames() []string {
	var names []string
	for _, metric := range gpu.Metrics() {
		names = append(names, metric.Name)
	}
	return names
}

var soundsRelative = regexp.MustCompile(`(?i)percent|pct|ratio|util`)

// likelyMeant returns the built-in metric that an unknown name stands for, or "".
func likelyMeant(name string) string {
	if slipped, found := strictyaml.Nearest(name, append(builtinNames(), wire.ForecastMetric)); found && slipped != name {
		return slipped
	}
	for _, builtin := range builtinNames() {
		if len(name) > len("gpu_") && strings.HasPrefix(builtin, name) { // cut short, as in gpu_util
			return builtin
		}
	}
	metric := metricOfSeries(name)
	if metric == gpu.MemoryUsedMetric && soundsRelative.MatchString(name) {
		return gpu.MemoryUtilizationMetric // a target of 80 must not become 80 bytes
	}
	return metric
}

// metricOfSeries finds the longest name of a series within a name. A rule often adds to one, as in dcgm_fi_dev_gpu_util_avg.
func metricOfSeries(name string) string {
	plain := func(name string) string {
		name = strings.ReplaceAll(strings.ToLower(name), ":", "_")
		return strings.TrimSuffix(name, "_bucket")
	}
	// A shorter name, such as memory_used, could be of anything.
	best, bestLength := "", len("memory_used")
	for _, metric := range gpu.Metrics() {
		for _, source := range builtinCatalog().Sources(metric.Signals[0]) {
			series := plain(source.Name)
			if len(series) > bestLength && strings.Contains(plain(name), series) {
				best, bestLength = metric.Name, len(series)
			}
		}
	}
	return best
}

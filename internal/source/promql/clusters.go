package promql

import (
	"net/http"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/spans"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// ErrMixedClusters is for a past that cannot be told from that of another cluster.
var ErrMixedClusters = wire.Error(http.StatusConflict, "the backend holds several clusters: %s", gpu.MixedClusters.NextStep())

// Clusters notes when each cluster has reported. The zero value is ready to use.
type Clusters struct {
	names spans.Names
}

// labelReader knows only the labels that every dialect has, such as the cluster's.
var labelReader dialect.Source

// Add takes one series of a reply.
func (c *Clusters) Add(s *querier.Series) { c.AddSamples(s.Labels(), s.Samples) }

// AddSamples takes a part of one series.
func (c *Clusters) AddSamples(labels gpu.Labels, samples []gpu.Sample) {
	if len(samples) == 0 {
		return
	}
	origin, _ := labelReader.Origin(labels)
	// A step's value comes from the time before it. So the step at which a cluster was renamed has both names, and is left out.
	span := spans.Span{First: samples[0].At + 1, Last: window.Newest(samples).At}
	c.names = c.names.With(origin.Cluster, span)
}

// AreMixed reports whether two clusters reported at the same time. A cluster that was renamed does not.
func (c *Clusters) AreMixed() bool { return c.names.AreMixed() }

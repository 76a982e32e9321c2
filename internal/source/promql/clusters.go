package promql

import (
	"net/http"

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
	spans map[string]span
}

type span struct{ first, last gpu.Time }

// labelReader knows only the labels that every dialect has, such as the cluster's.
var labelReader dialect.Source

// Add takes one series of a reply.
func (c *Clusters) Add(s *querier.Series) {
	origin, _ := labelReader.Origin(s.Labels())
	if origin.Cluster == "" || len(s.Samples) == 0 {
		return
	}
	if c.spans == nil {
		c.spans = map[string]span{}
	}
	seen := span{first: s.Samples[0].At, last: window.Newest(s.Samples).At}
	if before, known := c.spans[origin.Cluster]; known {
		seen = span{first: min(seen.first, before.first), last: max(seen.last, before.last)}
	}
	c.spans[origin.Cluster] = seen
}

// AreMixed reports whether two clusters reported at the same time. A cluster that was renamed does not.
func (c *Clusters) AreMixed() bool {
	for name, one := range c.spans {
		for otherName, other := range c.spans {
			if name != otherName && one.first < other.last && other.first < one.last {
				return true
			}
		}
	}
	return false
}

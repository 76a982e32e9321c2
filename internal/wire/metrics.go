package wire

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Listed is one entry in the list of custom metrics: a name, on one kind of object.
// It converts to the framework's CustomMetricInfo, whose package would bring the whole API server into the plugin.
type Listed struct {
	GroupResource schema.GroupResource
	Namespaced    bool
	Metric        string
}

// String gives the order of the list.
func (l Listed) String() string {
	return fmt.Sprintf("%s/%s/%t", l.GroupResource, l.Metric, l.Namespaced)
}

package gpu

import (
	"cmp"
	"strings"
)

// Labels are the labels of one series.
type Labels map[string]string

// Ref names a namespaced object.
type Ref struct{ Namespace, Name string }

// Owner is the pod, or other object, that a family of labels names.
type Owner struct {
	Ref
	Container string
}

// Device identifies a GPU or MIG slice on a node, or an engine within a pod.
type Device struct {
	UUID  string
	Index string
	// Slice is the MIG instance or other partition, empty for a whole card.
	Slice string
	// Engine tells apart the series of a signal that is not about hardware.
	Engine string
}

// Card identifies the physical GPU within its node.
func (d Device) Card() string { return cmp.Or(d.UUID, d.Index) }

// SameCard compares by the best identity that both devices have. If they have
// none in common, known is false.
func (d Device) SameCard(other Device) (same, known bool) {
	switch {
	case d.UUID != "" && other.UUID != "":
		return d.UUID == other.UUID, true
	case d.Index != "" && other.Index != "":
		return d.Index == other.Index, true
	default:
		return d.Card() == other.Card(), false
	}
}

func (d Device) String() string {
	name := cmp.Or(d.Card(), d.Engine)
	if d.Slice != "" {
		name += "/" + d.Slice
	}
	return strings.TrimPrefix(name, "/")
}

// Origin is what the labels of a series say about where it comes from.
type Origin struct {
	// Owner comes from the first complete family of labels. On a free GPU that
	// is often the exporter's own pod.
	Owner Owner
	// Target is the pod that Prometheus scraped, as far as the labels tell.
	Target Owner
	PodUID string
	// Host is the exporter's idea of its host; Node is the scrape config's.
	Host, Node string
	Cluster    string
	// Job is the scrape's.
	Job    string
	Device Device
	// Model is the kind of GPU or slice, if the exporter says.
	Model string
	// Share tells apart series that add up to one device's value. Series with
	// the same Share are copies, and the empty one is the total.
	Share string
	// Bucket is the upper bound of a histogram bucket.
	Bucket float64
	// Assigned is set if the labels can only mean that a workload holds the device.
	Assigned bool
	// Tentative is set if Owner may be the exporter and Target the workload.
	Tentative bool
}

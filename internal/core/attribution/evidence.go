package attribution

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Evidence is what already works around a pod that has no value. With it, an explanation need not advise a setting that is on.
type Evidence struct {
	// NamesOtherPods is set if the exporter of its node says whose some GPUs are.
	NamesOtherPods bool
	// TellsSharersApart is set if that exporter has a series for each pod on a shared card.
	TellsSharersApart bool
	// ProfilesSlices is set if it has the utilization of some MIG slice.
	ProfilesSlices bool
	// ServerIsScraped is set if the pod's own server has a series of any built-in signal in use.
	ServerIsScraped bool
}

// EvidenceOn looks at the pod's node and at its server.
func (v *View) EvidenceOn(pod *cluster.Pod) Evidence {
	node := v.surveyNode(pod.Node, pod.UID)
	return Evidence{
		NamesOtherPods:    node.credited > 0,
		TellsSharersApart: node.hasShares,
		ProfilesSlices:    node.profilesSlices,
		ServerIsScraped:   v.serverIsScraped(pod),
	}
}

func (v *View) serverIsScraped(pod *cluster.Pod) bool {
	// The operator's own signals are left out, since they may come from a sidecar.
	for _, signal := range gpu.Signals() {
		for _, h := range v.Snapshot[signal] {
			if h.Source().Scope.Hardware() {
				continue
			}
			for s := range samples.ByOwner(h, pod.Ref) {
				if v.Fresh(s.Seen) {
					return true
				}
			}
		}
	}
	return false
}

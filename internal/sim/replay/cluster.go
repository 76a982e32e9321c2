package replay

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/pools"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const namespace = "replay"

// onePool has all of the fleet's pods behind picker.
var (
	onePool = pools.List{namespace: {{Selector: labels.Everything()}}}
	picker  = &pod{Pod: cluster.Pod{Ref: gpu.Ref{Namespace: namespace, Name: "picker"}, State: cluster.Ready}}
)

// fleetCluster is enough of a cluster for pods that share no GPU.
type fleetCluster struct{ *Fleet }

func (fleetCluster) Pod(gpu.Ref) *cluster.Pod     { return nil }
func (fleetCluster) PodsOn(string) []*cluster.Pod { return nil }
func (fleetCluster) HasNode(string) bool          { return false }

func (c fleetCluster) PodsOfTemplate(string, cluster.Owner) []*cluster.Pod {
	pods := make([]*cluster.Pod, 0, len(c.pods))
	for _, p := range c.pods {
		pods = append(pods, &p.Pod)
	}
	return pods
}

func (c fleetCluster) Pods(string, labels.Selector) []*cluster.Pod {
	return c.PodsOfTemplate(namespace, template)
}

// Object and Members give the picker's Service and its pod.
func (fleetCluster) Object(cluster.Kind, gpu.Ref) *cluster.Object { return &cluster.Object{} }

func (fleetCluster) Members(cluster.Kind, *cluster.Object) []*cluster.Pod {
	return []*cluster.Pod{&picker.Pod}
}

func (fleetCluster) Departures(cluster.Kind, *cluster.Object) []cluster.Departure { return nil }

package attribution

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// A Cluster that can list a template's pods lets them learn from each other.
type templateLister interface {
	PodsOfTemplate(namespace string, template cluster.Owner) []*cluster.Pod
}

// Siblings returns the pods in service that come from the same workload as the given one. It is always among them.
func (v *View) Siblings(pod *cluster.Pod) []*cluster.Pod {
	lister, canList := v.Cluster.(templateLister)
	if !canList || pod.Template == (cluster.Owner{}) {
		return []*cluster.Pod{pod}
	}
	siblings := lister.PodsOfTemplate(pod.Namespace, pod.Template)
	siblings = slices.DeleteFunc(siblings, func(other *cluster.Pod) bool { return !other.InService() })
	if !slices.ContainsFunc(siblings, func(other *cluster.Pod) bool { return other.Ref == pod.Ref }) {
		siblings = append(siblings, pod)
	}
	return siblings
}

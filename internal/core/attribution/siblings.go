package attribution

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// A Cluster that can list a template's pods lets them learn from each other.
type templateLister interface {
	PodsOfTemplate(namespace string, template cluster.Owner) []*cluster.Pod
}

// A Cluster that has the nodes' labels can tell the kind of GPU without an exporter.
type objectFinder interface {
	Object(cluster.Kind, gpu.Ref) *cluster.Object
}

// cardLabels name a node's kind of GPU, the most exact first.
var cardLabels = []string{
	"nvidia.com/gpu.product", "amd.com/gpu.product-name", "cloud.google.com/gke-accelerator",
	"karpenter.k8s.aws/instance-gpu-name", "k8s.amazonaws.com/accelerator", corev1.LabelInstanceTypeStable,
}

// CardOf returns the kind of GPU that a pod has, by its exporter or else by its node's labels. It is "" if neither says.
func (v *View) CardOf(pod *cluster.Pod) string {
	for _, h := range v.Snapshot[gpu.Utilization] {
		for s := range samples.ByOwner(h, pod.Ref) {
			origin := s.Origin()
			if origin.Model != "" && s.Seen >= pod.Started && v.mismatch(h, &origin, pod) == "" {
				return origin.Model
			}
		}
	}
	finder, hasObjects := v.Cluster.(objectFinder)
	if !hasObjects {
		return ""
	}
	node := finder.Object(cluster.Node, gpu.Ref{Name: pod.Node})
	for _, label := range cardLabels {
		if node != nil && node.Labels.Has(label) {
			return node.Labels.Get(label)
		}
	}
	return ""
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

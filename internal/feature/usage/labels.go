package usage

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// The series of kube-state-metrics, which remember pods that are gone.
const (
	phaseSeries  = "kube_pod_status_phase"
	labelsSeries = "kube_pod_labels"
)

// describedPod is the pod that a series of kube-state-metrics is about. A scrape may have renamed its labels.
func describedPod(l gpu.Labels) gpu.Ref {
	return gpu.Ref{Namespace: cmp.Or(l["exported_namespace"], l["namespace"]), Name: cmp.Or(l["exported_pod"], l["pod"])}
}

var (
	notInLabelName = regexp.MustCompile(`[^a-zA-Z0-9_]`)
	wordStart      = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// recordedName is what kube-state-metrics calls a label: example.com/costCenter is label_example_com_cost_center.
func recordedName(key string) string {
	name := notInLabelName.ReplaceAllString(key, "_")
	return "label_" + strings.ToLower(wordStart.ReplaceAllString(name, "${1}_${2}"))
}

// label gives each pod its own value, or else that of its workload's present pods, or else that of its namespace.
func (m *meter) label(ctx context.Context, pods []*Pod) error {
	own, err := m.recordedLabels(ctx)
	if err != nil {
		return err
	}
	byNamespace := map[string]map[string]string{}
	for _, pod := range pods {
		if byNamespace[pod.Namespace] == nil {
			byNamespace[pod.Namespace] = m.workloadLabels(pod.Namespace)
		}
		pod.Label = own[pod.ref()]
		if live := m.mirror.Pod(pod.ref()); live != nil {
			pod.Label = cmp.Or(pod.Label, live.Labels.Get(m.Label))
		}
		pod.Label = cmp.Or(pod.Label, byNamespace[pod.Namespace][pod.Workload])
		if namespace := m.mirror.Object(cluster.Namespace, gpu.Ref{Name: pod.Namespace}); namespace != nil {
			pod.Label = cmp.Or(pod.Label, namespace.Labels.Get(m.Label))
		}
	}
	return nil
}

// workloadLabels has the value of each workload whose present pods agree on one.
func (m *meter) workloadLabels(namespace string) map[string]string {
	values := map[string]string{}
	for _, pod := range m.mirror.Pods(namespace, labels.Everything()) {
		workload, value := workloadName(pod.Name, pod), pod.Labels.Get(m.Label)
		if earlier, isKnown := values[workload]; isKnown && earlier != value {
			value = ""
		}
		values[workload] = value
	}
	return values
}

func (m *meter) recordedLabels(ctx context.Context) (map[gpu.Ref]string, error) {
	values := map[gpu.Ref]string{}
	if !m.lists(labelsSeries) {
		return values, nil
	}
	ofNamespace := map[string]bool{}
	for key := range m.pods {
		ofNamespace[key.Namespace] = true
	}
	name := recordedName(m.Label)
	query := fmt.Sprintf("max_over_time(%s[%s])", m.store.Selector(labelsSeries, nil), model.Duration(m.End().Sub(m.From)))
	err := m.store.Steps(ctx, query, m.End(), m.End(), m.Step, func(reply *querier.Series) {
		found := reply.Labels()
		if pod := describedPod(found); ofNamespace[pod.Namespace] && found[name] != "" {
			values[pod] = max(values[pod], found[name]) // a pod that was relabelled gets the same one in every run
		}
	})
	return values, err
}

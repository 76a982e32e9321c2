package doctor

import (
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
)

// metricAPIs are the APIServices that HPAs depend on. One that is not registered is nil.
type metricAPIs struct {
	v1beta2, v1beta1, external *env.APIService
}

func isAvailable(s *env.APIService) bool {
	return s != nil && !meta.IsStatusConditionFalse(s.Status.Conditions, "Available")
}

func namesIn(list *metav1.APIResourceList) []string {
	names := []string{}
	for _, resource := range list.APIResources {
		_, name, _ := strings.Cut(resource.Name, "/")
		names = append(names, name)
	}
	return names
}

// checkHasAdapter names an HPA that asks for a metric which no adapter is there to serve.
func (c *checkup) checkHasAdapter(autoscaler *autoscalingv2.HorizontalPodAutoscaler) {
	if c.apis == nil {
		return
	}
	for _, m := range hpa.Trim(autoscaler).Metrics {
		cause := c.whyNoAdapter(m)
		if cause == "" {
			continue
		}
		c.Findings.Add(show.Problem, "HPAWithoutAdapter",
			fmt.Sprintf("HPA %s/%s has no adapter for %s, because %s.", autoscaler.Namespace, autoscaler.Name, m.Name, cause),
			"install or repair the adapter that serves it; if it runs, apply its chart again to bring back its APIService")
	}
}

// whyNoAdapter is empty if an adapter can be asked for the metric.
func (c *checkup) whyNoAdapter(m hpa.Metric) string {
	apis := c.apis
	isExternal := m.Type == autoscalingv2.ExternalMetricSourceType
	switch {
	case isExternal && !isAvailable(apis.external):
		return "nothing serves external.metrics.k8s.io"
	case !m.IsCustom():
		return ""
	case c.adapter != nil:
		return c.whyNotForwarded(m.Name)
	case !isAvailable(apis.v1beta2) && !isAvailable(apis.v1beta1):
		return "nothing serves " + group
	case apis.v1beta2 == nil && c.otherNames != nil && !slices.Contains(c.otherNames, m.Name):
		return "the adapter that serves " + group + " does not list that name"
	default:
		return ""
	}
}

// whyNotForwarded leaves the names that this adapter answers itself to the explanation of the HPA.
func (c *checkup) whyNotForwarded(name string) string {
	if c.isAnsweredHere(name) {
		return ""
	}
	other, ours := c.apis.v1beta1, c.apis.v1beta2
	servesBothVersions := other != nil && ours != nil && other.Owner() == ours.Owner()
	if !isAvailable(other) || servesBothVersions {
		return "that name is forwarded, and no other adapter serves v1beta1." + group
	}
	return ""
}

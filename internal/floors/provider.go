package floors

import (
	"context"
	"fmt"
	"math"
	"net/http"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/apistatus"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Provider serves the forecast, and hands all other names on.
type Provider struct {
	*Floors
	Next cmprovider.CustomMetricsProvider
	// IsTaken reports whether the config file has a signal of the same name, which then wins.
	IsTaken func(name string) bool
}

func (p *Provider) takes(name string) bool { return name == forecast.Metric && !p.IsTaken(name) }

// ListAllMetrics lists the forecast for the built-in kinds that an HPA can scale. It works for the others too.
func (p *Provider) ListAllMetrics() []cmprovider.CustomMetricInfo {
	all := p.Next.ListAllMetrics()
	if !p.takes(forecast.Metric) {
		return all
	}
	for _, kind := range kinds.WithRole[cluster.Kind](kinds.Replicas) {
		all = append(all, cmprovider.CustomMetricInfo{GroupResource: kind.Resource().GroupResource(), Namespaced: true, Metric: forecast.Metric})
	}
	return all
}

// GetMetricByName serves one workload.
func (p *Provider) GetMetricByName(ctx context.Context, name types.NamespacedName, info cmprovider.CustomMetricInfo, options labels.Selector) (*custom_metrics.MetricValue, error) {
	if !p.takes(info.Metric) {
		return p.Next.GetMetricByName(ctx, name, info, options)
	}
	x, err := p.Explain(ctx, info.GroupResource, gpu.Ref(name), options)
	if err != nil {
		return nil, err
	}
	if x.Problem != nil {
		warning.AddWarning(ctx, "", fmt.Sprintf("%s is 0, because %s", forecast.Metric, x.Problem.Cause))
	}
	return &custom_metrics.MetricValue{
		DescribedObject: custom_metrics.ObjectReference{APIVersion: x.target.APIVersion, Kind: x.target.Kind, Namespace: name.Namespace, Name: name.Name},
		Metric:          custom_metrics.MetricIdentifier{Name: info.Metric},
		Timestamp:       metav1.Now(),
		Value:           *resource.NewMilliQuantity(int64(math.Round(x.Value*1000)), resource.DecimalSI),
	}, nil
}

// GetMetricBySelector has no forecasts, since each is of one workload.
func (p *Provider) GetMetricBySelector(ctx context.Context, namespace string, selector labels.Selector, info cmprovider.CustomMetricInfo, options labels.Selector) (*custom_metrics.MetricValueList, error) {
	if !p.takes(info.Metric) {
		return p.Next.GetMetricBySelector(ctx, namespace, selector, info, options)
	}
	return nil, apistatus.New(http.StatusNotFound, "%s is of one workload: use a metric of type Object that names the HPA's target", forecast.Metric)
}

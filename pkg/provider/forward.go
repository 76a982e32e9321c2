package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta1"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/apiversion"
)

const discoveryInterval = 15 * time.Second

// Forwarder asks the adapter that owns v1beta1 for the names that are not ours.
// It goes through kube-apiserver, so it needs no trust in that adapter's certificate.
// A nil Forwarder forwards nothing.
type Forwarder struct {
	client     *rest.RESTClient
	timeout    time.Duration
	left       []string
	discovered atomic.Pointer[[]cmprovider.CustomMetricInfo]
}

// NewForwarder also forwards the names in left, though they are ours too.
func NewForwarder(config *rest.Config, timeout time.Duration, left []string) (*Forwarder, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &v1beta1.SchemeGroupVersion
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.QPS = -1 // one request out for one request in, and those are already limited
	client, err := rest.RESTClientFor(config)
	return &Forwarder{client: client, timeout: timeout, left: left}, err
}

func (f *Forwarder) leftNames() []string {
	if f == nil {
		return nil
	}
	return f.left
}

// ownerOf never gives the other adapter a request that came in on v1beta1, so there can be no
// loop even if we own that version too.
func (f *Forwarder) ownerOf(ctx context.Context, metric string, ours bool, options labels.Selector) serving.Owner {
	return serving.Claims{
		AsksForBuiltin: rollup.AsksForBuiltin(options),
		Left:           slices.Contains(f.leftNames(), metric),
		InOthersPlace:  apiversion.MayBeV1beta1(ctx),
		Catalog:        ours,
		Forwarding:     f != nil,
	}.Owner()
}

func (f *Forwarder) get(ctx context.Context, info cmprovider.CustomMetricInfo, t lookup.Target, options labels.Selector) (*custom_metrics.MetricValueList, error) {
	r := f.client.Get()
	if t.Namespace == "" && t.Name != "" && info.GroupResource == (schema.GroupResource{Resource: "namespaces"}) {
		r.Namespace(t.Name).Resource("metrics").Name(info.Metric)
	} else {
		r.NamespaceIfScoped(t.Namespace, t.Namespace != "").Resource(info.GroupResource.String()).Name(cmp.Or(t.Name, "*")).SubResource(info.Metric)
	}
	for name, selector := range map[string]labels.Selector{"labelSelector": t.Selector, "metricLabelSelector": options} {
		if !selector.Empty() {
			r.Param(name, selector.String())
		}
	}
	body, err := f.fetch(ctx, r)
	if err != nil {
		return nil, err
	}
	var reply v1beta1.MetricValueList
	if json.Unmarshal(body, &reply) != nil {
		return nil, wire.Error(http.StatusBadGateway, "the adapter that owns v1beta1 sent something other than metric values")
	}
	list := &custom_metrics.MetricValueList{}
	return list, v1beta1.Convert_v1beta1_MetricValueList_To_custom_metrics_MetricValueList(&reply, list, nil)
}

// fetch keeps the other adapter's status code and message, but not its wish for a retry.
func (f *Forwarder) fetch(ctx context.Context, r *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	result := r.MaxRetries(0).Do(ctx)
	err := result.Error()
	if theirs, ok := errors.AsType[*apierrors.StatusError](err); ok {
		kept := wire.Error(theirs.ErrStatus.Code, "forwarded to the adapter that owns v1beta1: %s", theirs.ErrStatus.Message)
		kept.ErrStatus.Reason = theirs.ErrStatus.Reason
		return nil, kept
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, wire.Error(http.StatusGatewayTimeout, "the adapter that owns v1beta1 did not answer within %s: check it, or raise --forward-timeout", f.timeout)
	case err != nil:
		klog.ErrorS(err, "Cannot forward a request")
		return nil, wire.Error(http.StatusServiceUnavailable, "the adapter that owns v1beta1 cannot be reached: check its APIService")
	}
	return result.Raw()
}

// Run keeps the other adapter's list of metrics at hand until ctx ends, so that
// our own discovery never waits for it.
func (f *Forwarder) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var list metav1.APIResourceList
		body, err := f.fetch(ctx, f.client.Get())
		if err == nil {
			err = json.Unmarshal(body, &list)
		}
		if err != nil {
			klog.V(2).InfoS("Cannot list the other adapter's metrics", "err", err)
			return
		}
		var theirs []cmprovider.CustomMetricInfo
		for _, r := range list.APIResources {
			if resource, metric, ok := strings.Cut(r.Name, "/"); ok {
				theirs = append(theirs, cmprovider.CustomMetricInfo{GroupResource: schema.ParseGroupResource(resource), Namespaced: r.Namespaced, Metric: metric})
			}
		}
		f.discovered.Store(&theirs)
	}, discoveryInterval)
}

// merge lists each name under the adapter that answers for it.
func (f *Forwarder) merge(ours []cmprovider.CustomMetricInfo) []cmprovider.CustomMetricInfo {
	if f == nil {
		return ours
	}
	served := map[string]bool{}
	var merged []cmprovider.CustomMetricInfo
	for _, info := range ours {
		if !slices.Contains(f.left, info.Metric) {
			served[info.Metric], merged = true, append(merged, info)
		}
	}
	if theirs := f.discovered.Load(); theirs != nil {
		for _, info := range *theirs {
			if !served[info.Metric] {
				merged = append(merged, info)
			}
		}
	}
	if len(merged) == 0 {
		return ours
	}
	return merged
}

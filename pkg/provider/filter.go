package provider

import (
	"net/http"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/apiserver"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// maxQueryBytes bounds the selectors. A real one is about a hundredth of it.
const maxQueryBytes = 16 << 10

// Filter adds the report route and checks selectors, for which the framework
// would answer 500. It must run after authorization.
func (p *Provider) Filter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, known := request.RequestInfoFrom(r.Context())
		if !known || !info.IsResourceRequest || info.APIGroup != custom_metrics.GroupName {
			next.ServeHTTP(w, r)
			return
		}
		err := checkSelectors(r)
		if err == nil && info.Resource != report.Resource {
			next.ServeHTTP(w, r)
			return
		}
		if err == nil {
			err = p.serveReport(w, r, info)
		}
		if err != nil {
			responsewriters.ErrorNegotiated(err, apiserver.Codecs, schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}, w, r)
		}
	})
}

func checkSelectors(r *http.Request) error {
	if len(r.URL.RawQuery) > maxQueryBytes {
		return wire.Error(http.StatusBadRequest, "the selectors are %d bytes long, over the limit of %d", len(r.URL.RawQuery), maxQueryBytes)
	}
	if options := r.URL.Query().Get("metricLabelSelector"); options != "" {
		if _, err := labels.Parse(options); err != nil {
			return wire.Error(http.StatusBadRequest, "the metric selector is malformed: write name=value, with commas between; for a built-in metric, valid options are %s: %.200q", rollup.ValidOptions, err.Error())
		}
	}
	return nil
}

func (p *Provider) serveReport(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) error {
	switch {
	case r.Method != http.MethodGet:
		return wire.Error(http.StatusMethodNotAllowed, "%s are read-only", report.Resource)
	case info.Verb != "get" || info.Name != report.Version || len(info.Parts) != 2:
		return wire.Error(http.StatusNotFound, "this adapter serves %s/%s only", report.Resource, report.Version)
	}
	return p.streamReport(w, r, report.ParseRequest(info.Namespace, r.URL.Query()))
}

package server

import (
	"encoding/json"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/apiserver"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// serveReport answers requests for the report with that name, such as wire.UsageRoute, and hands all others on.
// It must run after authorization.
// The namespace is the one that the caller may read. It is empty for a caller who may read all.
func serveReport[Reply any](name string, answer func(r *http.Request, namespace string) (Reply, error), next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, known := request.RequestInfoFrom(r.Context())
		isReport := known && info.APIGroup == custom_metrics.GroupName && info.Resource == report.Resource
		isThisOne := isReport && info.Verb == "get" && info.Name == name
		if !isThisOne || info.Subresource != "" {
			next.ServeHTTP(w, r)
			return
		}
		reply, err := answer(r, info.Namespace)
		var text []byte
		if err == nil {
			text, err = json.Marshal(reply)
		}
		if err != nil {
			responsewriters.ErrorNegotiated(err, apiserver.Codecs, schema.GroupVersion{Group: info.APIGroup, Version: info.APIVersion}, w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text) // the caller has gone if this fails
	})
}

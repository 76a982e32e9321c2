// Package apiversion tells which version of the custom metrics API a request came on.
// It is apart from package wire, so that the plugin does not link the API server.
package apiversion

import (
	"context"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta1"
)

// MayBeV1beta1 reports whether a request may have come on the version that another adapter keeps, if there is one.
func MayBeV1beta1(ctx context.Context) bool {
	info, known := request.RequestInfoFrom(ctx)
	return !known || info.APIVersion == v1beta1.SchemeGroupVersion.Version
}

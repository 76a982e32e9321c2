// Package wire is what the adapter and its callers must agree on: the paths of the routes, the form of
// errors, and the JSON of each reply in a folder of its own. The main report is in pkg/report. A part of
// the usage report is in feature/usage, because the plugin computes with it.
package wire

import (
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var reasons = map[int32]metav1.StatusReason{
	http.StatusBadRequest:          metav1.StatusReasonBadRequest,
	http.StatusForbidden:           metav1.StatusReasonForbidden,
	http.StatusNotFound:            metav1.StatusReasonNotFound,
	http.StatusMethodNotAllowed:    metav1.StatusReasonMethodNotAllowed,
	http.StatusTooManyRequests:     metav1.StatusReasonTooManyRequests,
	http.StatusInternalServerError: metav1.StatusReasonInternalError,
	http.StatusServiceUnavailable:  metav1.StatusReasonServiceUnavailable,
}

// Error builds an error of the API. Its message lands in kubectl describe hpa.
// It never sets a time to retry: the HPA's worker would sleep on it, ten times over.
func Error(code int32, format string, args ...any) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status:  metav1.StatusFailure,
		Code:    code,
		Reason:  reasons[code],
		Message: fmt.Sprintf(format, args...),
	}}
}

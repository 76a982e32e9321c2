package provider

import (
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// noValue builds the error whose message lands in kubectl describe hpa.
func noValue(metric gpu.Metric, who string, problem *report.Problem) error {
	if problem.Backend {
		return status(http.StatusServiceUnavailable, "no %s: %s; %s", metric.Name, problem.Cause, problem.NextStep)
	}
	return status(http.StatusNotFound, "no %s for %s: %s; %s", metric.Name, who, problem.Cause, problem.NextStep)
}

func unknownMetric(name string) error {
	var names []string
	for _, metric := range gpu.Metrics() { // the operator's own names may tell of other tenants
		names = append(names, metric.Name)
	}
	const advice = "use one of %s, define it in --config, or get it from another adapter with --forward-unknown-metrics"
	return status(http.StatusNotFound, report.UnknownMetric+" %.128q: "+advice, name, strings.Join(names, ", "))
}

var statusReasons = map[int32]metav1.StatusReason{
	http.StatusBadRequest:         metav1.StatusReasonBadRequest,
	http.StatusNotFound:           metav1.StatusReasonNotFound,
	http.StatusMethodNotAllowed:   metav1.StatusReasonMethodNotAllowed,
	http.StatusServiceUnavailable: metav1.StatusReasonServiceUnavailable,
}

// status never sets a time to retry: the HPA's worker would sleep on it, ten times over.
func status(code int32, format string, args ...any) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status:  metav1.StatusFailure,
		Code:    code,
		Reason:  statusReasons[code],
		Message: fmt.Sprintf(format, args...),
	}}
}

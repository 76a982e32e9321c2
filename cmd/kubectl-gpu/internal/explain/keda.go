package explain

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/keda"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
)

// checkKEDA finds what only the ScaledObject shows. Its HPA can look healthy while KEDA reads nothing.
func (a *analysis) checkKEDA(scaled *keda.ScaledObject) {
	if scaled == nil {
		return
	}
	if scaled.PausedBy() != "" {
		reportPause(&a.Findings, scaled)
		return
	}
	if scaled.IsSet(keda.PausedScaleIn) {
		a.Findings.Add(show.Warning, "PausedInKEDA", "The ScaledObject may not remove pods, so its workload neither shrinks nor sleeps.", "remove its annotation "+keda.PausedScaleIn)
	}
	// KEDA also fails while the adapter withholds a value, and that has its own finding.
	isWithheld := slices.ContainsFunc(a.Metrics, func(m *Metric) bool { return m.Proposed == nil })
	if failure := scaled.Failure(); failure != nil && !isWithheld {
		a.reportFailure(scaled, failure)
	}
}

func (a *analysis) reportFailure(scaled *keda.ScaledObject, failure *metav1.Condition) {
	cause := failure.Message
	if event := a.lastEvent(scaled.UID, "KEDAScalerFailed"); event != nil {
		cause += ". Its last error was: " + event.Message
	}
	// The adapter answers 404 or 503 while it withholds a value. It has one again, and KEDA will see that at its next look.
	if strings.Contains(cause, "api returned 404") || strings.Contains(cause, "api returned 503") {
		a.Findings.Add(show.Note, "KEDAFails", "KEDA got no value at its last look, and there is one now.", "try again in 30 seconds")
		return
	}
	next := "try again in 30 seconds; if this lasts, read the events of kubectl describe scaledobject " + scaled.Name
	if strings.Contains(cause, "x509") {
		next = keda.TrustAdvice
	}
	a.Findings.Add(show.Problem, "KEDAFails", "KEDA cannot read its triggers, so the size does not follow the load: "+cause+".", next)
}

// ReportMissingHPA says why KEDA has made no HPA for a ScaledObject.
func ReportMissingHPA(findings *show.Findings, scaled *keda.ScaledObject) {
	if scaled.PausedBy() != "" {
		reportPause(findings, scaled)
		return
	}
	cause, next := "KEDA has not acted on it", "see that KEDA's operator runs, and watches this namespace"
	if failure := scaled.Failure(); failure != nil {
		cause, next = failure.Message, "fix what it names"
	}
	findings.Add(show.Problem, "KEDAFails", fmt.Sprintf("The ScaledObject %s/%s has no HPA: %s.", scaled.Namespace, scaled.Name, cause), next)
}

func reportPause(findings *show.Findings, scaled *keda.ScaledObject) {
	message := fmt.Sprintf("The ScaledObject %s/%s is paused. Its workload does not grow, and no request wakes it.", scaled.Namespace, scaled.Name)
	findings.Add(show.Warning, "PausedInKEDA", message, "remove its annotation "+scaled.PausedBy())
}

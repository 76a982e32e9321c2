package explain

import (
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
)

// checkWhoPutItToZero is for Kubernetes up to 1.35, whose HPA wakes any workload and keeps no record of having put it to sleep.
func (a *analysis) checkWhoPutItToZero(s scaler) {
	if !s.isMadeByKEDA() && !hpa.HasScaledToZero(s.HorizontalPodAutoscaler) && a.lastAskedForPods(s) {
		a.Findings.Add(show.Warning, "ZeroByHand",
			"The workload was put to zero by hand. This cluster's HPA still wakes it, but from Kubernetes 1.36 an HPA wakes only what it put to zero itself.",
			"scale it to 1 and let the HPA put it to sleep; to keep it off, delete the HPA")
	}
}

// lastAskedForPods reports whether the HPA is known not to have asked for zero. Its events say so for about an hour.
func (a *analysis) lastAskedForPods(s scaler) bool {
	changed := s.Status.LastScaleTime
	if changed == nil {
		return len(s.Status.Conditions) > 0
	}
	last := a.lastEvent(s.UID, "SuccessfulRescale")
	if last == nil {
		return false
	}
	isOfLastChange := changed.Sub(last.LastTimestamp.Time) <= time.Second
	return isOfLastChange && !strings.HasPrefix(last.Message, "New size: 0;")
}

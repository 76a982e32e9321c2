package explain

import (
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/keda"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// State is where a workload is in its round of sleeping and waking.
type State string

// The states.
const (
	awake  State = "awake"
	asleep State = "asleep"
	// waking lasts until the first pod has a value.
	waking State = "waking"
	// paused is at zero, where its autoscaler will leave it.
	paused State = "paused"
	// pausedInKEDA is at zero, where an annotation of its ScaledObject keeps it.
	pausedInKEDA State = "pausedInKEDA"
	// unknown is at zero, under a ScaledObject that cannot be read.
	unknown State = "unknown"
)

// isResting reports whether it is normal that no pod has a value.
func (s State) isResting() bool { return s == asleep || s == waking }

const (
	// longestWake is how long a first pod may take before its missing values count again. The alert GPUAutoscalerHasNoValue waits as long.
	longestWake = 20 * time.Minute
	// podAppearsWithin is how long a workload may have no pod after its HPA has asked for one.
	podAppearsWithin = time.Minute
)

// scaler is an HPA, with the KEDA object that has made it, if that can be read.
type scaler struct {
	*autoscalingv2.HorizontalPodAutoscaler
	keda *keda.ScaledObject
}

func (a *analysis) scalerOf(autoscaler *autoscalingv2.HorizontalPodAutoscaler) scaler {
	scaled, err := a.env.ScaledObjectOf(a.ctx, autoscaler)
	if err != nil {
		a.Findings.Add(show.Warning, "NotChecked",
			fmt.Sprintf("KEDA's triggers, and whether it would wake the workload from zero, were not checked: %v.", err),
			"see that the ScaledObject exists, and that you may get it")
	}
	return scaler{autoscaler, scaled}
}

func (s scaler) isMadeByKEDA() bool { return keda.OwnerOf(s.HorizontalPodAutoscaler) != "" }

func (s scaler) canSleep() bool {
	if s.keda != nil {
		return s.keda.CanSleep()
	}
	return hpa.Trim(s.HorizontalPodAutoscaler).Min == 0
}

// isDisabled is how the controller says that it leaves a workload at zero. Up to Kubernetes 1.35, it does that only if
// minReplicas is above 0. From 1.36, it also does if it has not put the workload to zero itself.
func (s scaler) isDisabled() bool {
	stopped := hpa.Stopped(s.HorizontalPodAutoscaler)
	return stopped != nil && stopped.Reason == scalingDisabled
}

func (a *analysis) stateOf(s scaler) State {
	switch replicas := a.Autoscaler.Replicas; {
	case replicas > 0 && s.canSleep() && a.isStarting(s):
		return waking
	case replicas > 0:
		return awake
	case s.isMadeByKEDA() && s.keda == nil:
		return unknown
	case s.isMadeByKEDA() && s.keda.PausedBy() != "":
		return pausedInKEDA
	case s.isMadeByKEDA() && s.canSleep(): // its HPA is always disabled at zero
		return asleep
	case s.canSleep() && !s.isDisabled():
		return asleep
	default:
		return paused
	}
}

// isStarting reports whether the workload's first pod is on its way.
func (a *analysis) isStarting(s scaler) bool {
	if len(a.pods) == 0 {
		changed := s.Status.LastScaleTime
		return changed != nil && time.Since(changed.Time) < podAppearsWithin
	}
	return !slices.ContainsFunc(a.pods, a.isPastItsStart)
}

// isPastItsStart is true for a pod that serves, and for one that has failed.
func (a *analysis) isPastItsStart(pod corev1.Pod) bool {
	state := cluster.TrimPod(&pod).State
	switch {
	case state == cluster.Terminating, state == cluster.Finished:
		return false
	case state == cluster.FailingProbe, env.HasRestarted(&pod), cannotStart(&pod), time.Since(pod.CreationTimestamp.Time) > longestWake:
		return true
	default:
		return state == cluster.Ready && !a.isWarmingUp(pod)
	}
}

// cannotStart finds a container that waits for a bad reason, such as ImagePullBackOff.
func cannotStart(pod *corev1.Pod) bool {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	return slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool {
		waiting := status.State.Waiting
		return waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason)
	})
}

func (a *analysis) isWarmingUp(pod corev1.Pod) bool {
	return slices.ContainsFunc(a.Metrics, func(m *Metric) bool {
		problem := m.podValues()[pod.Name].Problem
		return problem != nil && problem.Reason == string(gpu.WarmingUp)
	})
}

// checkSleep finds the workload's state. If it rests, the findings that only say that no pod serves are taken back.
func (a *analysis) checkSleep(s scaler) {
	a.Autoscaler.State = a.stateOf(s)
	if a.Autoscaler.State.isResting() {
		a.Findings = slices.DeleteFunc(a.Findings, func(f show.Finding) bool { return followsFromRest(gpu.Reason(f.Reason)) })
	}
	if s.canSleep() {
		a.checkWake(s)
	}
}

// sayItRests must run after all checks, so that it never stands beside a problem.
func (a *analysis) sayItRests(s scaler) {
	if a.Findings.Err() != nil {
		return
	}
	switch target := a.Autoscaler.Target; a.Autoscaler.State {
	case asleep:
		if a.isCalledFor() {
			a.Findings.Add(show.Warning, "NotWoken", "A request has come for "+target+", and it has no pod yet.",
				"try again in 15 seconds; if this lasts, see that KEDA's operator or the HPA controller runs")
			return
		}
		a.Findings.Add(show.OK, "Asleep", target+" sleeps: it has no pods, and the next request wakes it.", "")
		a.checkWhoPutItToZero(s)
	case waking:
		a.Findings.Add(show.OK, "Waking", target+" is waking from its sleep: its first pod is starting.", "")
	}
}

// isCalledFor reports whether gpu_demand asks for a pod.
// Other metrics do not count, because KEDA may leave a workload asleep until they pass a threshold.
func (a *analysis) isCalledFor() bool {
	return slices.ContainsFunc(a.Metrics, func(m *Metric) bool {
		return m.Name == gpu.DemandMetric && m.Proposed != nil && *m.Proposed > 0
	})
}

func followsFromRest(reason gpu.Reason) bool {
	return reason.Expected() || reason == gpu.NoPods || reason == gpu.TooFewValues
}

// failsForLackOfPods reports whether the controller has stopped only because no pod of a resting workload has a value.
func (a *analysis) failsForLackOfPods(stopped *autoscalingv2.HorizontalPodAutoscalerCondition) bool {
	switch stopped.Reason {
	case "FailedGetPodsMetric", "FailedGetResourceMetric", "FailedGetContainerResourceMetric":
		return a.Autoscaler.State == waking
	case "FailedGetObjectMetric", "FailedGetExternalMetric":
		return a.Autoscaler.State == waking && slices.ContainsFunc(a.pods, a.isWarmingUp)
	default:
		return false
	}
}

// checkRestingStatus is checkStatus for a workload that sleeps or wakes. Only the metrics from outside its pods must work.
func (a *analysis) checkRestingStatus(s scaler) {
	stopped := hpa.Stopped(s.HorizontalPodAutoscaler)
	if stopped != nil && !isSaidByLimits(stopped) && !a.failsForLackOfPods(stopped) {
		reportStopped(&a.Findings, a.Metrics, s.HorizontalPodAutoscaler)
	}
}

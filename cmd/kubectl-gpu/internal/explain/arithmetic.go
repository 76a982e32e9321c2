package explain

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// workload is what an HPA knows of its target.
type workload struct {
	// replicas is the size that it should have, and existing the size that it has.
	replicas, existing int
	pods               []corev1.Pod
}

// propose works out the size that a metric asks for, and says how.
func (m *Metric) propose(target hpaTarget, w workload) {
	if target.onObject {
		m.proposeForObject(target, w)
	} else {
		m.proposeForPods(target, w)
	}
}

func (m *Metric) proposeForPods(target hpaTarget, w workload) {
	seen := hpa.Pods{Replicas: w.replicas}
	values := m.podValues()
	for _, pod := range w.pods {
		switch value := values[pod.Name].Value; {
		case pod.DeletionTimestamp != nil, pod.Status.Phase == corev1.PodFailed:
		case pod.Status.Phase == corev1.PodPending:
			seen.Pending++
		case value == nil:
			seen.Missing++
		default:
			seen.Values = append(seen.Values, *value)
		}
	}
	if w.replicas == 0 {
		m.say("With no pods it has no value, which does not keep another metric from waking the workload.")
		return
	}
	if len(seen.Values) == 0 {
		m.say("With no value, the HPA shows <unknown> and holds its count.")
		return
	}
	p := seen.Propose(target.value, target.tolerance)
	m.say("The mean of %s is %s, which is %.2f times the target.", show.Count(len(seen.Values), "pod"), show.Amount(&p.Mean, m.Unit), p.Ratio)
	if p.Filled > 0 {
		m.say("To be cautious the HPA counts %s without a value as %s, which makes that %.2f.", show.Count(p.Filled, "pod"), show.Amount(&p.Fill, m.Unit), p.Adjusted)
	}
	m.conclude(p, fmt.Sprintf("%.2f x %d", p.Adjusted, len(seen.Values)+p.Filled))
}

func (m *Metric) proposeForObject(target hpaTarget, w workload) {
	if len(m.Items) != 1 || m.Items[0].Values[m.Name].Value == nil {
		return
	}
	seen := hpa.Object{Replicas: w.replicas, Existing: w.existing, Value: *m.Items[0].Values[m.Name].Value}
	for i := range w.pods {
		if cluster.TrimPod(&w.pods[i]).State == cluster.Ready {
			seen.Ready++
		}
	}
	formula := show.Amount(&seen.Value, m.Unit) + " / " + show.Amount(&target.value, m.Unit)
	if target.averaged {
		p := seen.ProposeForAverage(target.value, target.tolerance)
		if w.existing > 0 {
			perPod := seen.Value / float64(w.existing)
			m.say("Divided by %s that is %s, which is %.2f times the target.", show.Count(w.existing, "pod"), show.Amount(&perPod, m.Unit), p.Ratio)
		}
		m.conclude(p, formula)
		return
	}
	if w.replicas > 0 {
		formula += fmt.Sprintf(" x %d ready", seen.Ready)
	}
	m.conclude(seen.ProposeForValue(target.value, target.tolerance), formula)
}

func (m *Metric) say(format string, args ...any) {
	m.Arithmetic = append(m.Arithmetic, fmt.Sprintf(format, args...))
}

func (m *Metric) conclude(p hpa.Proposal, formula string) {
	m.Proposed = &p.Replicas
	if p.Held {
		m.say("That is no clear reason to change, so it stays at %s.", show.Count(p.Replicas, "replica"))
		return
	}
	m.say("It asks for ceil(%s) = %s.", formula, show.Count(p.Replicas, "replica"))
}

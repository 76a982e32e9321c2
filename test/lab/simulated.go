package lab

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// mishap is something that a test makes happen to a serving pod.
type mishap struct {
	// crash restarts its server. Otherwise it fails its probe, and gets no traffic, for unready.
	crash   bool
	unready time.Duration
}

// FailProbes makes some of a namespace's serving pods unready for a time. The others take their work.
func (f *Fleet) FailProbes(namespace string, pods int, unready time.Duration) error {
	return f.inflict(namespace, pods, mishap{unready: unready})
}

// Crash restarts the servers in some of a namespace's serving pods, which then load again.
func (f *Fleet) Crash(namespace string, pods int) error {
	return f.inflict(namespace, pods, mishap{crash: true})
}

func (f *Fleet) inflict(namespace string, pods int, m mishap) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	serving := f.workload(namespace).serving
	if len(serving) < pods {
		return fmt.Errorf("only %d pods of %s serve", len(serving), namespace)
	}
	for _, w := range serving[:pods] {
		select {
		case w.mishaps <- m:
		default:
			return fmt.Errorf("pod %s already has a mishap waiting", w.pod.Name)
		}
	}
	return nil
}

// simulatedPod plays a model server with a sidecar. Its times are by its node's clock.
type simulatedPod struct {
	lab    *Lab
	worker *worker

	arrived, started, sidecarStarted time.Time
}

func (p *simulatedPod) now() time.Time { return time.Now().Add(p.worker.clockError) }

// simulate takes the pod's GPUs, loads, and then shares the work until ctx ends.
func (l *Lab) simulate(ctx context.Context, pod *corev1.Pod) {
	p := &simulatedPod{lab: l, worker: l.startWorker(pod)}
	defer l.stopWorker(p.worker)
	p.arrived = p.now()
	p.sidecarStarted = p.arrived
	p.load(ctx)

	sidecarRestart := time.After(about(sidecarEvery))
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case m := <-p.worker.mishaps:
			p.suffer(ctx, m)
		case <-sidecarRestart:
			p.restartSidecar(ctx)
			sidecarRestart = time.After(about(sidecarEvery))
		case <-time.After(about(probeFailsEvery)):
			if l.isOverloaded(p.worker) {
				p.flap(ctx, probeDown) // it stays busy with its queue
			}
		}
	}
}

func (p *simulatedPod) load(ctx context.Context) {
	p.started = p.now()
	p.report(false, p.started)
	if sleep(ctx, p.lab.loadTime(p.worker)) {
		// A Service sends traffic only after the API server has taken the status.
		p.report(true, p.now())
		p.lab.setServing(p.worker, true)
	}
}

func (p *simulatedPod) suffer(ctx context.Context, m mishap) {
	p.lab.setServing(p.worker, false)
	if m.crash {
		p.lab.dropServer(p.worker)
		p.load(ctx)
		return
	}
	p.flap(ctx, m.unready)
	p.lab.setServing(p.worker, true)
}

// restartSidecar is over before a Service would notice, so the pod keeps its work.
func (p *simulatedPod) restartSidecar(ctx context.Context) {
	p.sidecarStarted = p.now()
	p.flap(ctx, sidecarDown)
}

func (p *simulatedPod) flap(ctx context.Context, unready time.Duration) {
	p.report(false, p.now())
	if sleep(ctx, unready) {
		p.report(true, p.now())
	}
}

func (p *simulatedPod) report(ready bool, changed time.Time) {
	status := RunningStatus(p.worker.pod, p.started, ready)
	status.StartTime = new(metav1.NewTime(p.arrived))
	status.Conditions[0].LastTransitionTime = metav1.NewTime(changed)
	status.ContainerStatuses = append(status.ContainerStatuses, runningContainer("sidecar", "sidecar", p.sidecarStarted, ready))
	p.lab.patchStatus(p.worker.pod, status)
}

// sleep reports whether it slept for the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

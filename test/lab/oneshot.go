package lab

import (
	"context"
	"log"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd/api"
)

// runOnce runs a pod that is never restarted, such as that of "helm test", and reports how it ended.
// It returns when the pod is deleted.
func (l *Lab) runOnce(ctx context.Context, pod *corev1.Pod, binary string) {
	process, err := l.spawnAsPod(pod, binary)
	if err != nil {
		log.Printf("simulated kubelet: %s: %v", pod.Name, err)
		<-ctx.Done()
		return
	}
	select {
	case <-process.Exited():
		l.patchStatus(pod, endedStatus(pod, process.Stop(syscall.SIGKILL), process.Log()))
		<-ctx.Done()
	case <-ctx.Done():
		process.Kill()
	}
}

// spawnAsPod passes the pod's service account in --kubeconfig, which stands in for the in-cluster configuration.
func (l *Lab) spawnAsPod(pod *corev1.Pod, binary string) (*Process, error) {
	token, err := l.Token(pod.Namespace, pod.Spec.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	// A later pod may have the same name, and must not inherit the log.
	name := pod.Name + "-" + string(pod.UID)
	kubeconfig, err := l.writeKubeconfig(name, l.Config.Host, &api.AuthInfo{Token: token})
	if err != nil {
		return nil, err
	}
	args := append(slices.Clone(pod.Spec.Containers[0].Args), "--kubeconfig="+kubeconfig)
	return l.Spawn(name, binary, args...)
}

func endedStatus(pod *corev1.Pod, exitCode int, output string) corev1.PodStatus {
	container := pod.Spec.Containers[0]
	ended := &corev1.ContainerStateTerminated{ExitCode: int32(exitCode)}
	phase := corev1.PodSucceeded
	if exitCode != 0 {
		phase = corev1.PodFailed
		if container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			ended.Message = output
		}
	}
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: corev1.ContainerState{Terminated: ended}}
	return corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{status}}
}

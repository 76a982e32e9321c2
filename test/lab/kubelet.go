package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
)

const poolLabel = "lab/pool"

// AddNamespace creates a namespace whose pods run on the given new nodes, and on no others.
func (l *Lab) AddNamespace(name string, nodes ...Node) error {
	_, err := l.Client.CoreV1().Namespaces().Create(l.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Annotations: map[string]string{"scheduler.alpha.kubernetes.io/node-selector": poolLabel + "=" + name},
	}}, metav1.CreateOptions{})
	for i, node := range nodes {
		err = errors.Join(err, l.addNode(fmt.Sprintf("%s-%d", name, i), name, node, clockErrors[i%len(clockErrors)]))
	}
	if err != nil {
		return err
	}
	return l.Await(time.Minute, func() error {
		_, err := l.Client.CoreV1().ServiceAccounts(name).Get(l.ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (l *Lab) addNode(name, pool string, spec Node, clockError time.Duration) error {
	room := corev1.ResourceList{"cpu": resource.MustParse("96"), "memory": resource.MustParse("1Ti"), "pods": resource.MustParse("110")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{poolLabel: pool, corev1.LabelHostname: name}},
		Status:     corev1.NodeStatus{Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	maps.Copy(node.Labels, spec.Labels)
	if spec.GPUs > 0 {
		room[spec.resource()] = *resource.NewQuantity(int64(spec.slots()), resource.DecimalSI)
		node.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Value: "present", Effect: corev1.TaintEffectNoSchedule}}
		l.addMachine(name, spec, clockError)
	}
	_, err := l.Client.CoreV1().Nodes().Create(l.ctx, node, metav1.CreateOptions{})
	return err
}

// Preempt takes a node away without notice, as a Spot market does. Its pods look
// Ready until Forget, as they do until a real control plane gives the node up.
func (l *Lab) Preempt(node string) error {
	l.removeMachine(node)
	return l.Client.CoreV1().Nodes().Delete(l.ctx, node, metav1.DeleteOptions{})
}

// Retire stops a namespace's HPAs and takes its GPU nodes away, so that they no longer cost the lab any CPU.
func (l *Lab) Retire(namespace string) error {
	err := l.Client.AutoscalingV2().HorizontalPodAutoscalers(namespace).DeleteCollection(l.ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	if err != nil {
		return err
	}
	nodes, err := l.Client.CoreV1().Nodes().List(l.ctx, metav1.ListOptions{LabelSelector: poolLabel + "=" + namespace})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if slices.Contains(l.nodeNames(), node.Name) {
			err = errors.Join(err, l.Preempt(node.Name))
		}
	}
	return err
}

// Forget deletes the pods of a node that is gone.
func (l *Lab) Forget(namespace, node string) error {
	return l.Client.CoreV1().Pods(namespace).DeleteCollection(l.ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
}

// startKubelet runs every bound pod, on all nodes, until it is deleted.
func (l *Lab) startKubelet() error {
	running := map[types.UID]context.CancelFunc{}
	changed := func(object any) {
		pod, ok := object.(*corev1.Pod)
		if !ok || pod.Spec.NodeName == "" {
			return
		}
		if running[pod.UID] == nil {
			ctx, stop := context.WithCancel(l.ctx)
			running[pod.UID] = stop
			l.tasks.Go(func() { l.runPod(ctx, pod) })
		}
		if pod.DeletionTimestamp != nil {
			running[pod.UID]()
		}
	}
	informer := coreinformers.NewPodInformer(l.Client, "", 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) },
		DeleteFunc: func(object any) {
			if pod, ok := object.(*corev1.Pod); ok && running[pod.UID] != nil {
				running[pod.UID]()
				delete(running, pod.UID)
			}
		},
	})
	l.tasks.Go(func() { informer.RunWithContext(l.ctx) })
	return err
}

func (l *Lab) runPod(ctx context.Context, pod *corev1.Pod) {
	image, _, _ := strings.Cut(pod.Spec.Containers[0].Image, ":")
	l.mu.Lock()
	binary := l.binaries[image]
	l.mu.Unlock()
	switch {
	case binary == "":
		l.simulate(ctx, pod)
	case pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		l.runOnce(ctx, pod, binary)
	default:
		l.host(ctx, pod, binary)
	}
	l.retry(func() error {
		options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
		options.GracePeriodSeconds = new(int64(0))
		return l.Client.CoreV1().Pods(pod.Namespace).Delete(l.ctx, pod.Name, *options)
	})
}

// RunningStatus is what a kubelet reports for a pod that started at the given time and has just changed readiness.
func RunningStatus(pod *corev1.Pod, started time.Time, ready bool) corev1.PodStatus {
	condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(started)}
	if ready {
		condition.Status, condition.LastTransitionTime = corev1.ConditionTrue, metav1.Now()
	}
	status := corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(metav1.NewTime(started)), Conditions: []corev1.PodCondition{condition}}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, runningContainer(container.Name, container.Image, started, ready))
	}
	return status
}

func runningContainer(name, image string, started time.Time, ready bool) corev1.ContainerStatus {
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}}
	return corev1.ContainerStatus{Name: name, Image: image, Ready: ready, State: state}
}

func (l *Lab) report(pod *corev1.Pod, ip string, started time.Time, ready bool) {
	status := RunningStatus(pod, started, ready)
	status.PodIP = ip
	l.patchStatus(pod, status)
}

func (l *Lab) patchStatus(pod *corev1.Pod, status corev1.PodStatus) {
	l.retry(func() error {
		patch, err := json.Marshal(map[string]corev1.PodStatus{"status": status})
		if err == nil {
			_, err = l.Client.CoreV1().Pods(pod.Namespace).Patch(l.ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		}
		return err
	})
}

// retry rides out a restart of the API server. A pod that is gone needs nothing more.
func (l *Lab) retry(call func() error) {
	if err := l.Await(2*time.Minute, func() error {
		if err := call(); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
		return nil
	}); err != nil && l.ctx.Err() == nil {
		log.Print("simulated kubelet: ", err)
	}
}

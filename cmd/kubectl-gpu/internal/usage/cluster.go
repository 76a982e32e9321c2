package usage

import (
	"context"
	"errors"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// pageTime is how long one page of a list may take. A cluster that cannot be reached must not hold up the report.
const pageTime = 15 * time.Second

// readCluster lists once what the adapter would watch. It needs the pods, and does without anything else that the user may not list.
func (o *options) readCluster(ctx context.Context, namespace string) (*cluster.Mirror, error) {
	if !o.HasCluster() {
		return nil, errors.New("there is no kubeconfig")
	}
	client, err := o.Client()
	if err != nil {
		return nil, err
	}
	config, err := o.Flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	metadataOnly, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}

	mirror := cluster.NewMirror()
	if err := listEach[*corev1.Pod](ctx, client.CoreV1().Pods(namespace).List, mirror.PutPod); err != nil {
		return nil, err
	}
	err = listEach[*autoscalingv2.HorizontalPodAutoscaler](ctx, client.AutoscalingV2().HorizontalPodAutoscalers(namespace).List, mirror.PutAutoscaler)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	scopes := map[cluster.Kind]string{
		cluster.Node: "", cluster.Namespace: "",
		cluster.Deployment: namespace, cluster.ReplicaSet: namespace, cluster.StatefulSet: namespace,
	}
	for kind, scope := range scopes {
		put := func(object metav1.Object) { mirror.Put(kind, object) }
		err := listEach(ctx, metadataOnly.Resource(kind.Resource()).Namespace(scope).List, put)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	return mirror, nil
}

func listEach[Item any, List runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), put func(Item)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTime)
		defer cancel()
		return list(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		put(object.(Item))
		return nil
	})
}

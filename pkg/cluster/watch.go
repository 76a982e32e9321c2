package cluster

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
)

// Watcher keeps a Mirror up to date.
type Watcher struct {
	*Mirror
	// feeds are by the name of their resource.
	feeds map[string]anyFeed
}

type anyFeed interface {
	cache.ListerWatcher
	cache.ReflectorStore
	synced() bool
	trusted() bool
}

// NewWatcher prepares the watches. It does not touch the network.
func NewWatcher(config *rest.Config) (*Watcher, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	// The pages of a list come one at a time. Throttling them just delays readiness.
	config.QPS = -1
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	core, err := coreclient.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	autoscaling, err := autoscalingclient.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	metadataOnly, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}

	w := &Watcher{Mirror: NewMirror(), feeds: map[string]anyFeed{}}
	w.watchPods(core.Pods(metav1.NamespaceAll))
	w.watchHPAs(autoscaling.HorizontalPodAutoscalers(metav1.NamespaceAll))
	for _, kind := range Kinds() {
		switch objects := metadataOnly.Resource(kind.Resource()); kind {
		case PodKind:
		case Service: // its selector is not in the metadata
			services := core.Services(metav1.NamespaceAll)
			w.watchObjects(kind, untyped(services.List), services.Watch)
		default:
			w.watchObjects(kind, untyped(objects.List), objects.Watch)
		}
	}
	return w, nil
}

func (w *Watcher) watchPods(pods coreclient.PodInterface) {
	w.feeds["pods"] = &feed[*Pod]{
		list:          untyped(pods.List),
		watch:         pods.Watch,
		trim:          func(pod metav1.Object) *Pod { return TrimPod(pod.(*corev1.Pod)) },
		mu:            &w.mu,
		store:         podStore{w.Mirror},
		mustBeCurrent: true,
	}
}

func (w *Watcher) watchHPAs(hpas autoscalingclient.HorizontalPodAutoscalerInterface) {
	w.feeds["horizontalpodautoscalers"] = &feed[*hpa.Autoscaler]{
		list:  untyped(hpas.List),
		watch: hpas.Watch,
		trim: func(object metav1.Object) *hpa.Autoscaler {
			return hpa.Trim(object.(*autoscalingv2.HorizontalPodAutoscaler))
		},
		mu:    &w.mu,
		store: hpaStore{plainStore[*hpa.Autoscaler]{w.hpas}},
	}
}

func (w *Watcher) watchObjects(kind Kind, list listFunc, watch watchFunc) {
	w.objects[kind] = byNamespace[*Object]{}
	// A Deployment's pods are found through its ReplicaSets, so those matter as much as the pods do.
	leadsToPods := slices.ContainsFunc(kinds.All(), func(other kinds.Kind) bool { return other.Via == string(kind) })
	w.feeds[kind.Resource().Resource] = &feed[*Object]{
		list:          list,
		watch:         watch,
		trim:          trimObject,
		mu:            &w.mu,
		store:         plainStore[*Object]{w.objects[kind]},
		mustBeCurrent: leadsToPods,
	}
}

func untyped[List runtime.Object](list func(context.Context, metav1.ListOptions) (List, error)) listFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	var running sync.WaitGroup
	for name, f := range w.feeds {
		// The stock backoff reaches a minute, all of which the HPA would spend without values.
		backoff := &wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 4 * time.Second, Steps: math.MaxInt32}
		reflector := cache.NewReflectorWithOptions(f, nil, f, cache.ReflectorOptions{Name: name, TypeDescription: name, Backoff: backoff})
		running.Go(func() { reflector.RunWithContext(ctx) })
	}
	running.Wait()
}

// Synced reports whether everything has been listed once, and the pods have been current.
func (w *Watcher) Synced() bool { return w.everyFeed(anyFeed.synced) }

// Current reports whether there is recent evidence that the mirror holds every
// pod of each workload. A sum over a list that lacks new pods would shrink the workload.
func (w *Watcher) Current() bool { return w.everyFeed(anyFeed.trusted) }

func (w *Watcher) everyFeed(holds func(anyFeed) bool) bool {
	for _, f := range w.feeds {
		if !holds(f) {
			return false
		}
	}
	return true
}

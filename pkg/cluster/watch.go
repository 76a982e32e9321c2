package cluster

import (
	"context"
	"math"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Resource returns where the API serves a kind.
func (k Kind) Resource() schema.GroupVersionResource { return resources[k] }

// Namespaced reports whether objects of the kind live in a namespace.
func (k Kind) Namespaced() bool { return k != Node && k != Namespace }

// Kinds lists the kinds that can have metrics.
func Kinds() []Kind {
	return []Kind{PodKind, Deployment, ReplicaSet, StatefulSet, Job, Service, Namespace, Node}
}

var resources = map[Kind]schema.GroupVersionResource{
	PodKind:     {Version: "v1", Resource: "pods"},
	Deployment:  {Group: "apps", Version: "v1", Resource: "deployments"},
	ReplicaSet:  {Group: "apps", Version: "v1", Resource: "replicasets"},
	StatefulSet: {Group: "apps", Version: "v1", Resource: "statefulsets"},
	Job:         {Group: "batch", Version: "v1", Resource: "jobs"},
	Service:     {Version: "v1", Resource: "services"},
	Namespace:   {Version: "v1", Resource: "namespaces"},
	Node:        {Version: "v1", Resource: "nodes"},
}

// Watcher keeps a Mirror up to date.
type Watcher struct {
	*Mirror
	feeds map[string]anyFeed
}

type anyFeed interface {
	cache.ListerWatcher
	cache.ReflectorStore
	health() (synced, failing bool)
}

// NewWatcher prepares the watches. It does not touch the network.
func NewWatcher(config *rest.Config) (*Watcher, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	// The only requests are the pages of a list, one at a time; throttling them just delays readiness.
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

	m := NewMirror()
	pods, hpas := core.Pods(metav1.NamespaceAll), autoscaling.HorizontalPodAutoscalers(metav1.NamespaceAll)
	w := &Watcher{Mirror: m, feeds: map[string]anyFeed{
		"pods": &feed[*Pod]{
			list: untyped(pods.List), watch: pods.Watch, mu: &m.mu,
			trim:  func(o metav1.Object) *Pod { return TrimPod(o.(*corev1.Pod)) },
			reset: func() table[*Pod] { m.pods = newPodIndex(); return m.pods },
		},
		"horizontalpodautoscalers": &feed[[]string]{
			list: untyped(hpas.List), watch: hpas.Watch, mu: &m.mu,
			trim:  func(o metav1.Object) []string { return MetricNames(o.(*autoscalingv2.HorizontalPodAutoscaler)) },
			reset: func() table[[]string] { m.hpas = byNamespace[[]string]{}; return m.hpas },
		},
	}}
	for _, kind := range Kinds() {
		if kind == PodKind {
			continue
		}
		objects := metadataOnly.Resource(kind.Resource())
		w.feeds[kind.Resource().Resource] = &feed[*Object]{
			list: untyped(objects.List), watch: objects.Watch, mu: &m.mu, trim: trimObject,
			reset: func() table[*Object] { m.objects[kind] = byNamespace[*Object]{}; return m.objects[kind] },
		}
	}
	return w, nil
}

func untyped[L runtime.Object](list func(context.Context, metav1.ListOptions) (L, error)) func(context.Context, metav1.ListOptions) (runtime.Object, error) {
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

// Synced reports whether everything has been listed once.
func (w *Watcher) Synced() bool {
	for _, f := range w.feeds {
		if synced, _ := f.health(); !synced {
			return false
		}
	}
	return true
}

// Current reports whether the mirror can be trusted to hold every pod of a
// workload. A sum over a list that lacks new pods would shrink the workload.
func (w *Watcher) Current() bool {
	for _, name := range []string{"pods", "replicasets"} {
		if synced, failing := w.feeds[name].health(); !synced || failing {
			return false
		}
	}
	return true
}

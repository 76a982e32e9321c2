package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// feed is both ends of a reflector: it lists and watches one resource, and stores it trimmed.
type feed[T any] struct {
	list  listFunc
	watch watchFunc
	trim  func(metav1.Object) T

	// mu is the mirror's lock, which guards the store.
	mu    *sync.RWMutex
	store store[T]

	// mustBeCurrent is set if values may be served only while the evidence holds.
	mustBeCurrent bool
	evidence      evidence

	// listed waits between ListWithContext and Replace. It was complete at listBegan.
	listed    []entry[T]
	listBegan time.Time
}

type listFunc func(context.Context, metav1.ListOptions) (runtime.Object, error)

const (
	pageSize = 500
	// pageTimeout ends a request that a load balancer has swallowed.
	pageTimeout = 30 * time.Second
)

// ListWithContext trims page by page, keeps the result for Replace, and hands the
// reflector an empty list. The reflector's own list holds every object untrimmed. With
// 100,000 GPUs and 125,000 pods this saves half of the peak memory: 0.9 GiB against 1.8.
func (f *feed[T]) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	f.listed = nil
	f.listBegan = time.Now()
	// No resource version: the API server ignores the limit when it may answer from any.
	options := metav1.ListOptions{Limit: pageSize}
	for {
		position, err := f.listPage(ctx, options)
		if err != nil {
			f.evidence.refute()
			return nil, err
		}
		options.Continue = position.GetContinue()
		if options.Continue == "" {
			return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion()}}, nil
		}
	}
}

func (f *feed[T]) listPage(ctx context.Context, options metav1.ListOptions) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := f.list(ctx, options)
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(page, func(item runtime.Object) error {
		e, err := f.entry(item)
		f.listed = append(f.listed, e)
		return err
	})
	if err != nil {
		return nil, err
	}
	return meta.ListAccessor(page)
}

func (f *feed[T]) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if f.mustBeCurrent {
		return f.evidence.watch(ctx, f.watch, options)
	}
	return f.watch(ctx, options)
}

func (f *feed[T]) List(options metav1.ListOptions) (runtime.Object, error) {
	return f.ListWithContext(context.Background(), options)
}

func (f *feed[T]) Watch(options metav1.ListOptions) (watch.Interface, error) {
	return f.WatchWithContext(context.Background(), options)
}

// IsWatchListSemanticsUnSupported keeps the reflector on ListWithContext.
func (*feed[T]) IsWatchListSemanticsUnSupported() bool { return true }

func (f *feed[T]) entry(item any) (entry[T], error) {
	object, ok := item.(metav1.Object)
	if !ok {
		return entry[T]{}, fmt.Errorf("%T is not an object", item)
	}
	ref := gpu.Ref{Namespace: intern(object.GetNamespace()), Name: object.GetName()}
	return entry[T]{ref: ref, value: f.trim(object)}, nil
}

func (f *feed[T]) Replace([]any, string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	seen := sighting{at: gpu.At(time.Now()), earliest: gpu.At(f.evidence.lastConfirmed())}
	f.store.Replace(f.listed, seen)
	f.listed = nil
	f.evidence.confirm(f.listBegan)
	return nil
}

func (f *feed[T]) Add(item any) error { return f.Update(item) }

func (f *feed[T]) Update(item any) error { return f.change(item, f.store.Put) }

func (f *feed[T]) Delete(item any) error {
	return f.change(item, func(e entry[T], seen sighting) { f.store.Remove(e.ref, seen) })
}

func (*feed[T]) Resync() error { return nil }

// change applies one event of a watch.
func (f *feed[T]) change(item any, apply func(entry[T], sighting)) error {
	e, err := f.entry(item)
	if err != nil {
		return err
	}
	now := gpu.At(time.Now())
	seen := sighting{at: now, earliest: now, inOrder: true}
	if !f.evidence.current() { // the watch is catching up
		seen.earliest = gpu.At(f.evidence.lastConfirmed())
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	apply(e, seen)
	return nil
}

func (f *feed[T]) synced() bool {
	if f.mustBeCurrent {
		return f.evidence.everCurrent()
	}
	return !f.evidence.lastConfirmed().IsZero()
}

func (f *feed[T]) trusted() bool { return !f.mustBeCurrent || f.evidence.current() }

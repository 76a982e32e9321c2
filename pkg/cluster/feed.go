package cluster

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// table is where a feed keeps the trimmed objects of one resource.
type table[T any] interface {
	put(gpu.Ref, T)
	remove(gpu.Ref)
}

// feed is both ends of a reflector: it lists and watches one resource, and
// stores it trimmed. A stock informer would first hold a whole list untrimmed,
// which for 100,000 pods is gigabytes.
type feed[T any] struct {
	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
	trim  func(metav1.Object) T

	mu *sync.RWMutex
	// reset installs an empty table in the mirror. It is called with mu held.
	reset func() table[T]
	table table[T]

	listed  []entry[T]
	synced  atomic.Bool
	failing atomic.Bool
}

type entry[T any] struct {
	ref   gpu.Ref
	value T
}

const pageSize = 500

// ListWithContext trims page by page, keeps the result for Replace, and hands the reflector an empty list.
func (f *feed[T]) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	f.listed = nil
	// No resource version: the API server ignores the limit when it may answer from any.
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := f.list(ctx, options)
		if err != nil {
			f.failing.Store(true)
			return nil, err
		}
		if err := meta.EachListItem(page, func(item runtime.Object) error {
			e, err := f.entry(item)
			f.listed = append(f.listed, e)
			return err
		}); err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		if options.Continue = position.GetContinue(); options.Continue == "" {
			return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion()}}, nil
		}
	}
}

func (f *feed[T]) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := f.watch(ctx, options)
	f.failing.Store(err != nil)
	return events, err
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
	return entry[T]{gpu.Ref{Namespace: intern(object.GetNamespace()), Name: object.GetName()}, f.trim(object)}, nil
}

func (f *feed[T]) Replace([]any, string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.table = f.reset()
	for _, e := range f.listed {
		f.table.put(e.ref, e.value)
	}
	f.listed = nil
	f.synced.Store(true)
	return nil
}

func (f *feed[T]) Add(item any) error { return f.Update(item) }

func (f *feed[T]) Update(item any) error {
	return f.change(item, func(e entry[T]) { f.table.put(e.ref, e.value) })
}

func (f *feed[T]) Delete(item any) error {
	return f.change(item, func(e entry[T]) { f.table.remove(e.ref) })
}

func (*feed[T]) Resync() error { return nil }

func (f *feed[T]) change(item any, apply func(entry[T])) error {
	e, err := f.entry(item)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	apply(e)
	return nil
}

func (f *feed[T]) health() (synced, failing bool) { return f.synced.Load(), f.failing.Load() }

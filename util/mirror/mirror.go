// Package mirror keeps what a caller needs of some objects of an API server in memory.
//
// It is client-go's reflector over a store that differs from an informer's in three ways:
//   - it holds any digest of an object, and not the object;
//   - it takes in the answers to the caller's own writes, so that a watch that lags causes no second write;
//   - it is back within seconds of an outage, where an informer can sleep for a minute.
package mirror

import (
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// Object is a pointer to an API type.
type Object interface {
	runtime.Object
	metav1.Object
}

// Mirror holds a T for each object O of a Source. Its methods may be called from any goroutine.
type Mirror[O Object, T any] struct {
	source  Source
	digest  func(O) T
	changed func(cache.ObjectName)
	synced  chan struct{}
	// failed is closed once a request has.
	failed    chan struct{}
	setFailed func()

	mu sync.Mutex
	// items is by namespace and name, and nil until the first listing.
	items map[string]map[string]*item[T]
	// version is how far the watch has come.
	version string
	failure error
}

// item has just the metadata by which a reflector knows it.
type item[T any] struct {
	metav1.ObjectMeta
	value T
}

// New returns a Mirror that keeps the digest of each object. It calls changed, without its lock and one call
// at a time, for each object that the watch finds added, changed or gone.
func New[O Object, T any](source Source, digest func(O) T, changed func(cache.ObjectName)) *Mirror[O, T] {
	m := &Mirror[O, T]{source: source, digest: digest, changed: changed, synced: make(chan struct{}), failed: make(chan struct{})}
	m.setFailed = sync.OnceFunc(func() { close(m.failed) })
	return m
}

// Await returns nil once the objects have been listed, and an error while their listing fails.
func (m *Mirror[O, T]) Await(ctx context.Context) error {
	for failed := m.failed; ; failed = nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-m.synced:
			return nil
		case <-failed:
			if synced, failure := m.State(); !synced && failure != nil {
				return failure
			}
		}
	}
}

// State reports whether the objects have been listed, and why the last request failed if it did.
func (m *Mirror[O, T]) State() (synced bool, failure error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.items != nil, m.failure
}

// Get returns the digest of an object, or the zero T. Callers must not change it.
func (m *Mirror[O, T]) Get(namespace, name string) (value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := m.items[namespace][name]; i != nil {
		return i.value
	}
	return value
}

// Names returns the names of the objects in a namespace, in no order.
func (m *Mirror[O, T]) Names(namespace string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.items[namespace]))
}

// Wrote takes in the answer to a write, unless the watch is past it and may have seen the object go.
func (m *Mirror[O, T]) Wrote(object O) {
	i := m.itemOf(object)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.items != nil && isNewer(i.ResourceVersion, m.version) && !m.isAhead(i, i.ResourceVersion) {
		m.put(i)
	}
}

func (m *Mirror[O, T]) itemOf(obj any) *item[T] {
	object, ok := obj.(O)
	if !ok {
		return obj.(*item[T])
	}
	meta := metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}
	return &item[T]{ObjectMeta: meta, value: m.digest(object)}
}

// The methods below need the lock held.

// isAhead reports whether a write has brought an object past version. Any other version that goes back is a
// restored etcd's.
func (m *Mirror[O, T]) isAhead(i *item[T], version string) bool {
	held := m.items[i.Namespace][i.Name]
	return held != nil && isNewer(held.ResourceVersion, m.version) && isNewer(held.ResourceVersion, version)
}

func (m *Mirror[O, T]) put(i *item[T]) {
	if m.items[i.Namespace] == nil {
		m.items[i.Namespace] = map[string]*item[T]{}
	}
	m.items[i.Namespace][i.Name] = i
}

func (m *Mirror[O, T]) remove(i *item[T]) {
	if delete(m.items[i.Namespace], i.Name); len(m.items[i.Namespace]) == 0 {
		delete(m.items, i.Namespace)
	}
}

func isNewer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

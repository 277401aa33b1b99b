// Package mirror keeps the parts of API objects that a caller needs in memory.
//
// It runs client-go's reflector over a Store, which differs from an informer's cache in three ways:
//   - It holds any summary of an object instead of the object.
//   - It accepts the responses to the caller's own writes, so a watch that lags causes no second write.
//   - It recovers within seconds of an outage, where an informer can sleep for a minute.
//
// Mirror is the simple way to use it, for one resource of a typed client. A caller that needs its own requests or its
// own representation of objects combines a Store with a Reflector.
package mirror

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

var backoff = wait.Backoff{
	Duration: 250 * time.Millisecond,
	Factor:   2,
	Jitter:   0.5,
	Cap:      3 * time.Second,
	Steps:    math.MaxInt,
}

// Object is a pointer to an API type.
type Object interface {
	runtime.Object
	metav1.Object
}

// Source says which objects are mirrored. An empty Namespace or selector means all.
type Source struct {
	Client        cache.Getter
	Resource      string
	Namespace     string
	LabelSelector string
	FieldSelector string
}

// Mirror holds a summary T of each object O of a Source. It is safe for concurrent use.
type Mirror[O Object, T any] struct {
	source Source
	store  *Store[*summary[T]]
	// synced is closed after the first complete list, and failed after the first failed request.
	synced    chan struct{}
	failed    chan struct{}
	setFailed func()

	mu      sync.Mutex
	failure error
}

// summary is the Entry of a Mirror.
type summary[T any] struct {
	resourceVersion string
	value           T
}

func (s *summary[T]) ResourceVersion() string { return s.resourceVersion }

// New returns a Mirror that keeps the result of summarize for each object. It calls changed for each object that the
// watch finds added, changed or deleted. The calls are made one at a time, with no lock held.
func New[O Object, T any](source Source, summarize func(O) T, changed func(cache.ObjectName)) *Mirror[O, T] {
	m := &Mirror[O, T]{source: source, synced: make(chan struct{}), failed: make(chan struct{})}
	m.setFailed = sync.OnceFunc(func() { close(m.failed) })
	m.store = NewStore(Hooks[*summary[T]]{
		Convert: func(object metav1.Object) *summary[T] {
			return &summary[T]{resourceVersion: object.GetResourceVersion(), value: summarize(object.(O))}
		},
		Merge: func(old, incoming *summary[T]) *summary[T] {
			if old.resourceVersion == incoming.resourceVersion {
				return old
			}
			return incoming
		},
		Listed:  sync.OnceFunc(func() { close(m.synced) }),
		Changed: func(change Change[*summary[T]]) { changed(change.Name) },
	})
	return m
}

// Run keeps the Mirror current, and returns soon after ctx ends. It must be called only once.
func (m *Mirror[O, T]) Run(ctx context.Context) {
	s := m.source
	api := cache.NewFilteredListWatchFromClient(s.Client, s.Resource, s.Namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = s.LabelSelector
		options.FieldSelector = s.FieldSelector
	})
	var expected O
	reflector := Reflector{
		Name:         s.Resource,
		ExpectedType: expected,
		Backoff:      backoff,
		List:         api.ListWithContext,
		Watch:        api.WatchWithContext,
		SetFailure:   func(err error) { m.setFailure(ctx, err) },
		Describe:     error.Error,
	}
	reflector.Run(ctx, m.store)
}

// setFailure records the outcome of a request. Of consecutive failures, it logs only the first.
func (m *Mirror[O, T]) setFailure(ctx context.Context, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		err = fmt.Errorf("watching %s: %w", m.source.Resource, err)
		if m.failure == nil && ctx.Err() == nil {
			glog.Warningf("Failed at %v; will retry", err)
		}
		m.setFailed()
	}
	m.failure = err
}

// Await waits until the objects have been listed. It returns an error if the first list is currently failing.
func (m *Mirror[O, T]) Await(ctx context.Context) error {
	failed := m.failed
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-m.synced:
			return nil
		case <-failed:
			if synced, failure := m.State(); !synced && failure != nil {
				return failure
			}
			failed = nil // the failure is over, and the channel stays closed
		}
	}
}

// Synced returns a channel that is closed once the objects have been listed.
func (m *Mirror[O, T]) Synced() <-chan struct{} {
	return m.synced
}

// State reports whether the objects have been listed, and returns the error of the last request if it failed.
func (m *Mirror[O, T]) State() (synced bool, failure error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.HasSynced(), m.failure
}

// Get returns the summary of an object, or the zero T. The caller must not modify it.
func (m *Mirror[O, T]) Get(namespace, name string) (value T) {
	if s := m.store.Get(cache.NewObjectName(namespace, name)); s != nil {
		return s.value
	}
	return value
}

// Names returns the names of the objects in a namespace, in no particular order.
func (m *Mirror[O, T]) Names(namespace string) (names []string) {
	m.store.WithLock(func(entries Index[*summary[T]]) {
		names = slices.Collect(maps.Keys(entries[namespace]))
	})
	return names
}

// Wrote records the response to a write, as Store.Wrote does.
func (m *Mirror[O, T]) Wrote(object O) {
	m.store.Wrote(m.store.convert(object))
}

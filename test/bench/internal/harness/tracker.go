package harness

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// Tracker watches the objects of one kind, and records when they reach an expected state. The cost of an event doesn't
// depend on the number of objects, so watching takes little CPU time from what is measured.
type Tracker[T metav1.Object] struct {
	harness *Harness
	kind    string

	mu           sync.Mutex
	objects      map[string]T
	expectations map[*Expectation[T]]struct{}
}

// Track runs informer, whose objects have the type T, until the harness is closed. It returns once the watch is
// running.
func Track[T metav1.Object](ctx context.Context, r *Harness, kind string, informer cache.SharedInformer) (*Tracker[T], error) {
	t := &Tracker[T]{harness: r, kind: kind, objects: map[string]T{}, expectations: map[*Expectation[T]]struct{}{}}
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { t.observe(object.(T)) },
		UpdateFunc: func(_, object any) { t.observe(object.(T)) },
		DeleteFunc: t.forget,
	})
	if err != nil {
		return nil, err
	}
	go informer.RunWithContext(r.life)
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	if !cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		return nil, fmt.Errorf("starting a watch on %s: %w", kind, context.Cause(ctx))
	}
	return t, nil
}

func (t *Tracker[T]) observe(object T) {
	key := cache.MetaObjectToName(object).String()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.objects[key] = object
	for e := range t.expectations {
		e.check(key, object)
	}
}

func (t *Tracker[T]) forget(object any) {
	if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object); err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.objects, key)
	}
}

// Get returns an object as it was last seen, which must not be changed. A key is name, or namespace/name.
func (t *Tracker[T]) Get(key string) (T, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	object, ok := t.objects[key]
	return object, ok
}

// Expectation is met once each of some objects has been seen in an expected state.
type Expectation[T metav1.Object] struct {
	tracker *Tracker[T]
	state   string
	matches func(T) bool
	done    chan struct{}

	// The tracker's lock guards these.
	pending map[string]bool
	last    time.Time
}

// Expect starts to wait for the objects of keys to satisfy matches. state names that state in an error, as in "Synced".
// Call it before the change whose effect is timed.
func (t *Tracker[T]) Expect(state string, keys []string, matches func(T) bool) *Expectation[T] {
	e := &Expectation[T]{
		tracker: t, state: state, matches: matches, done: make(chan struct{}), pending: map[string]bool{}, last: time.Now(),
	}
	for _, key := range keys {
		e.pending[key] = true
	}
	if len(keys) == 0 {
		close(e.done)
		return e
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expectations[e] = struct{}{}
	for _, key := range keys {
		if object, ok := t.objects[key]; ok {
			e.check(key, object)
		}
	}
	return e
}

func (e *Expectation[T]) check(key string, object T) {
	if !e.pending[key] || !e.matches(object) {
		return
	}
	delete(e.pending, key)
	e.last = time.Now()
	if len(e.pending) == 0 {
		delete(e.tracker.expectations, e)
		close(e.done)
	}
}

// Wait returns the time at which the watch showed the last object in the expected state. It fails if the harness's
// Timeout passes without progress, or if the controller-manager exits.
func (e *Expectation[T]) Wait(ctx context.Context) (time.Time, error) {
	r := e.tracker.harness
	for idle := time.Duration(0); ; {
		select {
		case <-e.done:
			return e.last, nil
		case <-ctx.Done():
			return time.Time{}, context.Cause(ctx)
		case <-r.life.Done():
			return time.Time{}, context.Cause(r.life)
		case <-time.After(r.Timeout - idle):
		}
		e.tracker.mu.Lock()
		pending := slices.Sorted(maps.Keys(e.pending))
		idle = time.Since(e.last)
		e.tracker.mu.Unlock()
		if idle >= r.Timeout && len(pending) > 0 {
			return time.Time{}, fmt.Errorf("%s %s and %d more are not %s, and none has become so for %s%s",
				e.tracker.kind, pending[0], len(pending)-1, e.state, r.Timeout, r.logTail())
		}
	}
}

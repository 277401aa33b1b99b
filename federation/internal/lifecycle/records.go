package lifecycle

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/internal/delivery"
)

// Records holds what a controller keeps between the syncs of each of its sources. It is safe for concurrent use,
// if no two goroutines change one key.
type Records[R any] struct {
	kind       string
	dispatcher *delivery.Dispatcher

	mu    sync.Mutex
	byKey map[string]held[R]
}

type held[R any] struct {
	uid   types.UID
	value *R
}

// NewRecords returns the Records of a kind of source, whose bundles are in the dispatcher's lanes.
func NewRecords[R any](kind string, dispatcher *delivery.Dispatcher) *Records[R] {
	return &Records[R]{kind: kind, dispatcher: dispatcher, byKey: map[string]held[R]{}}
}

// Of returns a source's record, which is fresh's if there is none. An earlier source of that name is forgotten.
func (r *Records[R]) Of(key string, uid types.UID, fresh func() *R) *R {
	switch known := r.get(key); {
	case known.value == nil:
	case known.uid == uid:
		return known.value
	default:
		r.Forget(key)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byKey[key] = held[R]{uid, fresh()}
	return r.byKey[key].value
}

// Find returns nil for a source that has no record.
func (r *Records[R]) Find(key string) *R {
	return r.get(key).value
}

func (r *Records[R]) get(key string) held[R] {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byKey[key]
}

// Forget stops managing a source's objects, and leaves them as they are.
func (r *Records[R]) Forget(key string) {
	source := delivery.NewSource(r.kind, key)
	for _, target := range r.dispatcher.Targets() {
		target.Lane.Drop(source)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byKey, key)
}

// Package freshread lets concurrent callers share reads that must not come from a cache.
//
// It guarantees that:
//   - each caller gets the result of a read that started after its call, which singleflight does not guarantee;
//   - at most one read runs for each key at a time;
//   - an error is returned only to the caller whose read failed.
package freshread

import (
	"context"
	"sync"
)

// Group shares reads by key. The zero value is ready to use. It keeps no state for a key that has no callers.
type Group[T any] struct {
	mu      sync.Mutex
	entries map[string]*entry[T]
}

// entry is the state of one key. Each caller gets a ticket, which is its number in the order of arrival.
type entry[T any] struct {
	// lastTicket is the ticket of the latest caller. Group.mu guards it.
	lastTicket int
	// callers is the number of calls that have not returned. Group.mu guards it.
	callers int

	// lock is held during a read, and guards the fields below. It is a channel, so that waiting can be cancelled.
	lock  chan struct{}
	value T
	// freshUpTo is the last ticket that was issued before the read of value started.
	freshUpTo int
}

// Get returns the result of read, from this call or from a concurrent call with the same key. The result may be
// shared, so callers must not modify it.
func (g *Group[T]) Get(ctx context.Context, key string, read func(context.Context) (T, error)) (value T, err error) {
	e, ticket := g.join(key)
	defer g.leave(key, e)
	select {
	case <-ctx.Done():
		return value, ctx.Err()
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	}
	if ticket <= e.freshUpTo {
		return e.value, nil
	}

	g.mu.Lock()
	lastTicket := e.lastTicket
	g.mu.Unlock()
	value, err = read(ctx)
	if err == nil {
		e.value = value
		e.freshUpTo = lastTicket
	}
	return value, err
}

func (g *Group[T]) join(key string) (e *entry[T], ticket int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.entries == nil {
		g.entries = map[string]*entry[T]{}
	}
	e = g.entries[key]
	if e == nil {
		e = &entry[T]{lock: make(chan struct{}, 1)}
		g.entries[key] = e
	}
	e.lastTicket++
	e.callers++
	return e, e.lastTicket
}

func (g *Group[T]) leave(key string, e *entry[T]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	e.callers--
	if e.callers == 0 {
		delete(g.entries, key)
	}
}

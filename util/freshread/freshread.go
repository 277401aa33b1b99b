// Package freshread lets many callers share reads that must not come from a cache.
//
// It guarantees that each caller gets the answer of a read that began after it asked, which singleflight
// does not, and that a key has one read running at a time. An error is never shared.
package freshread

import (
	"context"
	"sync"
)

// Group shares the reads of values by key. Its zero value is ready to use, and it keeps nothing of a key
// that nobody waits for.
type Group[T any] struct {
	mu    sync.Mutex
	lines map[string]*line[T]
}

// line is the callers of one key.
type line[T any] struct {
	// asked counts all callers so far, and waiting those that have not returned. The Group's lock guards them.
	asked, waiting int

	// turn is held while reading, and guards value, which is fresh for the first covered callers.
	turn    chan struct{}
	value   T
	covered int
}

// Get returns what read returns, in this call or in another with the same key. Callers must not change it.
func (g *Group[T]) Get(ctx context.Context, key string, read func(context.Context) (T, error)) (value T, err error) {
	l, ticket := g.join(key)
	defer g.leave(key, l)
	select {
	case <-ctx.Done():
		return value, ctx.Err()
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	}
	if ticket <= l.covered {
		return l.value, nil
	}

	g.mu.Lock()
	asked := l.asked
	g.mu.Unlock()
	if value, err = read(ctx); err == nil {
		l.value, l.covered = value, asked
	}
	return value, err
}

func (g *Group[T]) join(key string) (l *line[T], ticket int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lines == nil {
		g.lines = map[string]*line[T]{}
	}
	if l = g.lines[key]; l == nil {
		l = &line[T]{turn: make(chan struct{}, 1)}
		g.lines[key] = l
	}
	l.asked, l.waiting = l.asked+1, l.waiting+1
	return l, l.asked
}

func (g *Group[T]) leave(key string, l *line[T]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if l.waiting--; l.waiting == 0 {
		delete(g.lines, key)
	}
}

// Package turnstile spreads out work that many callers begin in the same moment.
//
// Unlike with a semaphore, a caller that is stuck can't keep the others out: it loses its place after a while,
// and goes on without one.
package turnstile

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Turnstile has a number of places.
type Turnstile struct {
	places chan struct{}
	hold   time.Duration
	clock  clock.WithDelayedExecution
}

// New returns a Turnstile whose places are each held for no longer than hold.
func New(places int, hold time.Duration, c clock.WithDelayedExecution) *Turnstile {
	return &Turnstile{places: make(chan struct{}, places), hold: hold, clock: c}
}

// Enter returns once the caller has a place, or ctx has ended. leave gives it up, and may be called again.
func (t *Turnstile) Enter(ctx context.Context) (leave func()) {
	select {
	case <-ctx.Done():
		return func() {}
	case t.places <- struct{}{}:
	}
	free := sync.OnceFunc(func() { <-t.places })
	timer := t.clock.AfterFunc(t.hold, free)
	return sync.OnceFunc(func() {
		timer.Stop()
		free()
	})
}

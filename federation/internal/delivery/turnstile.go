package delivery

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// turnstile has a number of places.
type turnstile struct {
	places chan struct{}
	hold   time.Duration
	clock  clock.WithDelayedExecution
}

// newTurnstile returns a turnstile whose places are each held for no longer than hold.
func newTurnstile(places int, hold time.Duration, c clock.WithDelayedExecution) *turnstile {
	return &turnstile{places: make(chan struct{}, places), hold: hold, clock: c}
}

// Enter returns once the caller has a place, or ctx has ended. leave gives it up, and may be called again.
func (t *turnstile) Enter(ctx context.Context) (leave func()) {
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

package delivery

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// timedSemaphore is a semaphore whose permits expire, so that a holder that is stuck blocks nobody for long.
type timedSemaphore struct {
	permits chan struct{}
	timeout time.Duration
	clock   clock.WithDelayedExecution
}

func newTimedSemaphore(permits int, timeout time.Duration, c clock.WithDelayedExecution) *timedSemaphore {
	return &timedSemaphore{permits: make(chan struct{}, permits), timeout: timeout, clock: c}
}

// acquire blocks until the caller has a permit or ctx has ended. release may be called more than once.
func (s *timedSemaphore) acquire(ctx context.Context) (release func()) {
	select {
	case <-ctx.Done():
		return func() {}
	case s.permits <- struct{}{}:
	}
	free := sync.OnceFunc(func() { <-s.permits })
	timer := s.clock.AfterFunc(s.timeout, free)
	return sync.OnceFunc(func() {
		timer.Stop()
		free()
	})
}

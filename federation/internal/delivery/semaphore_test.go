package delivery

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"
)

func TestTimedSemaphore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		semaphore := newTimedSemaphore(2, time.Minute, clock.RealClock{})
		began := time.Now()
		acquire := func(ctx context.Context, what string, want time.Duration) func() {
			t.Helper()
			release := semaphore.acquire(ctx)
			if got := time.Since(began); got != want {
				t.Errorf("%s got a permit after %s, want %s", what, got, want)
			}
			return release
		}
		stuck := acquire(t.Context(), "the first", 0)
		time.AfterFunc(time.Second, acquire(t.Context(), "the second", 0))
		acquire(t.Context(), "one that follows a caller that has released its permit", time.Second)
		acquire(t.Context(), "one that follows a caller that is stuck", time.Minute)

		stuck() // its permit has expired, so this releases nothing
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		acquire(impatient, "one that gives up", time.Minute+time.Millisecond)()
		acquire(t.Context(), "the next", time.Minute+time.Second)
	})
}

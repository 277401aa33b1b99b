package delivery

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"
)

func TestTurnstile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stile, began := newTurnstile(2, time.Minute, clock.RealClock{}), time.Now()
		enter := func(ctx context.Context, what string, want time.Duration) func() {
			t.Helper()
			leave := stile.Enter(ctx)
			if got := time.Since(began); got != want {
				t.Errorf("%s came in after %s, want %s", what, got, want)
			}
			return leave
		}
		stuck := enter(t.Context(), "the first", 0)
		time.AfterFunc(time.Second, enter(t.Context(), "the second", 0))
		enter(t.Context(), "one that follows a caller that has left", time.Second)
		enter(t.Context(), "one that follows a caller that is stuck", time.Minute)

		stuck() // it has no place left to give up
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		enter(impatient, "one that gives up", time.Minute+time.Millisecond)()
		enter(t.Context(), "the next", time.Minute+time.Second)
	})
}

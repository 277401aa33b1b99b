package deliverer

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
)

// The timer of a cancelled request can still fire. If it added the key too, a worker that started between the two
// additions would handle the key twice. The test counts additions, because the queue could merge them.
func TestStaleTimerDoesNotAddKey(t *testing.T) {
	withFixture(t, func(f *fixture) {
		adds := &countedAdds{TypedInterface: f.queue}
		f.queue = adds
		f.Deliverer.clock = unstoppableClock{f.clock}
		f.start(1)

		f.DeliverAfter("a", time.Second)
		f.Deliver("a")
		f.expect(0, "a")
		f.finish("a", nil)
		f.DeliverAfter("a", time.Second)
		adds.count = 0
		f.expect(time.Second, "a")

		if adds.count != 1 {
			f.t.Errorf("the key was added %d times, want once", adds.count)
		}
	})
}

type countedAdds struct {
	workqueue.TypedInterface[string]
	count int
}

func (q *countedAdds) Add(key string) {
	q.count++
	q.TypedInterface.Add(key)
}

// unstoppableClock returns timers that fire even after Stop, like a real timer that is stopped too late.
type unstoppableClock struct{ *clocktesting.FakeClock }

func (c unstoppableClock) AfterFunc(delay time.Duration, f func()) clock.Timer {
	return unstoppableTimer{c.FakeClock.AfterFunc(delay, f)}
}

type unstoppableTimer struct{ clock.Timer }

func (unstoppableTimer) Stop() bool { return false }

func TestTimersAreStopped(t *testing.T) {
	for name, test := range map[string]struct {
		run  func(f *fixture, stop func())
		want int
	}{
		"when an earlier request replaces them": {want: 1, run: func(f *fixture, _ func()) {
			f.DeliverAfter("a", time.Hour)
			f.DeliverAfter("a", time.Minute)
			f.DeliverAfter("a", time.Second)
		}},
		"when a worker takes their key": {want: 1, run: func(f *fixture, _ func()) {
			f.DeliverAfter("a", time.Hour)
			f.BackfillAfter("a", time.Hour)
			f.DeliverAfter("other", time.Hour)
			f.Deliver("a")
			f.expect(0, "a")
		}},
		"when another timer delivers their key": {want: 0, run: func(f *fixture, _ func()) {
			f.DeliverAfter("a", time.Hour)
			f.BackfillAfter("a", time.Second)
			f.expect(time.Second, "a")
		}},
		"when their key is taken while they are created": {want: 0, run: func(f *fixture, _ func()) {
			f.Deliverer.clock = hookedClock{f.clock, func() {
				f.Deliver("a")
				f.expect(0, "a")
			}}
			f.DeliverAfter("a", time.Hour)
		}},
		"when Run ends": {want: 0, run: func(f *fixture, stop func()) {
			f.DeliverAfter("before", time.Hour)
			stop()
			synctest.Wait()
			f.DeliverAfter("after", time.Hour)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				ctx, cancel := context.WithCancel(f.t.Context())
				defer cancel()
				go f.Run(ctx, 1, f.handle)
				test.run(f, cancel)
				synctest.Wait()
				if got := f.clock.Waiters(); got != test.want {
					f.t.Errorf("%d timers are running, want %d", got, test.want)
				}
			})
		})
	}
}

// hookedClock calls beforeAfterFunc before it creates a timer.
type hookedClock struct {
	*clocktesting.FakeClock
	beforeAfterFunc func()
}

func (c hookedClock) AfterFunc(delay time.Duration, f func()) clock.Timer {
	c.beforeAfterFunc()
	return c.FakeClock.AfterFunc(delay, f)
}

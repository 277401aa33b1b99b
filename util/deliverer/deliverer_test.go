package deliverer

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/util/workqueue"
	clocktesting "k8s.io/utils/clock/testing"
)

var errFailed = errors.New("failed")

// rig is a Deliverer on a fake clock, whose handler calls last until the test finishes them.
type rig struct {
	*Deliverer[string]
	t     *testing.T
	clock *clocktesting.FakeClock

	mu      sync.Mutex
	started []string
	running map[string]chan error
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		clock := clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		test(&rig{Deliverer: New[string](clock), t: t, clock: clock, running: map[string]chan error{}})
	})
}

func (r *rig) start(workers int) {
	go r.Run(r.t.Context(), workers, r.handle)
	synctest.Wait()
}

func (r *rig) handle(ctx context.Context, key string) error {
	result := make(chan error)
	r.mu.Lock()
	r.started, r.running[key] = append(r.started, key), result
	r.mu.Unlock()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return nil
	}
}

// take returns the keys whose handling began since it was last called.
func (r *rig) take() []string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	started := r.started
	r.started = nil
	return started
}

func (r *rig) finish(key string, err error) {
	synctest.Wait()
	r.mu.Lock()
	result := r.running[key]
	r.mu.Unlock()
	result <- err
	synctest.Wait()
}

// expect steps the clock, and checks which keys began since the last check.
func (r *rig) expect(step time.Duration, want ...string) {
	r.t.Helper()
	synctest.Wait()
	r.clock.Step(step)
	if diff := cmp.Diff(want, r.take()); diff != "" {
		r.t.Fatalf("keys begun after a step of %s (-want +got):\n%s", step, diff)
	}
}

// expectRetry fails the running key, and checks that it is back after 75 to 100% of delay.
func (r *rig) expectRetry(key string, delay time.Duration) {
	r.t.Helper()
	r.finish(key, errFailed)
	r.expect(delay*3/4 - 1)
	r.expect(delay/4+1, key)
}

func TestTiming(t *testing.T) {
	for name, test := range map[string]func(*rig){
		"a delay is never early": func(r *rig) {
			r.DeliverAfter("a", time.Minute)
			r.expect(time.Minute - 1)
			r.expect(1, "a")
		},
		"a delay of zero or less is now": func(r *rig) {
			r.DeliverAfter("a", 0)
			r.expect(0, "a")
			r.DeliverAfter("b", -time.Hour)
			r.expect(0, "b")
		},
		"an earlier time replaces a later one": func(r *rig) {
			r.DeliverAfter("a", time.Hour)
			r.DeliverAfter("a", time.Second)
			r.expect(time.Second, "a")
			r.finish("a", nil)
			r.expect(2 * time.Hour)
		},
		"a later time doesn't postpone an earlier one": func(r *rig) {
			r.DeliverAfter("a", time.Second)
			r.DeliverAfter("a", time.Hour)
			r.expect(time.Second, "a")
			r.finish("a", nil)
			r.expect(2 * time.Hour)
		},
		"a stale timer doesn't bring a later request forward": func(r *rig) {
			r.DeliverAfter("a", time.Second)
			r.Deliver("a")
			r.expect(0, "a")
			r.finish("a", nil)
			r.DeliverAfter("a", time.Minute)
			r.expect(time.Minute - 1)
			r.expect(1, "a")
		},
		"keys don't share a time": func(r *rig) {
			r.DeliverAfter("a", time.Minute)
			r.DeliverAfter("b", time.Second)
			r.expect(time.Second, "b")
			r.expect(59*time.Second, "a")
		},
		"requests during handling wait for it, and merge into one more turn": func(r *rig) {
			r.Deliver("a")
			r.expect(0, "a")
			r.Deliver("a")
			r.Backfill("a")
			r.DeliverAfter("a", time.Second)
			r.expect(time.Hour)
			r.finish("a", nil)
			r.expect(0, "a")
			r.finish("a", nil)
			r.expect(time.Hour)
		},
		"a handler may ask for a later turn": func(r *rig) {
			r.Deliver("a")
			r.expect(0, "a")
			r.DeliverAfter("a", time.Minute)
			r.finish("a", nil)
			r.expect(time.Minute - 1)
			r.expect(1, "a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.start(2)
				test(r)
			})
		})
	}
}

func TestBackoff(t *testing.T) {
	// Each case begins in the third attempt at "a", after two failures.
	for name, test := range map[string]func(*rig){
		"it doubles up to a minute, and stays there": func(r *rig) {
			for _, seconds := range []int{1, 2, 4, 8, 16, 32} {
				r.expectRetry("a", time.Duration(seconds)*time.Second)
			}
			for range 100 {
				r.expectRetry("a", time.Minute)
			}
		},
		"success resets it": func(r *rig) {
			r.finish("a", nil)
			r.expect(time.Hour)
			r.Backfill("a")
			r.expect(0, "a")
			r.expectRetry("a", 250*time.Millisecond)
		},
		"a change cuts it short and resets it": func(r *rig) {
			r.finish("a", errFailed)
			r.Deliver("a")
			r.expect(0, "a")
			r.expectRetry("a", 250*time.Millisecond)
		},
		"a backfill cuts it short but doesn't reset it": func(r *rig) {
			r.finish("a", errFailed)
			r.Backfill("a")
			r.expect(0, "a")
			r.expectRetry("a", 2*time.Second)
		},
		"each key has its own": func(r *rig) {
			r.Backfill("b")
			r.expect(0, "b")
			r.expectRetry("b", 250*time.Millisecond)
			r.expectRetry("a", time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.start(2)
				r.Deliver("a")
				r.expect(0, "a")
				r.expectRetry("a", 250*time.Millisecond)
				r.expectRetry("a", 500*time.Millisecond)
				test(r)
			})
		})
	}
}

func TestKeysThatFailTogetherComeBackApart(t *testing.T) {
	withRig(t, func(r *rig) {
		const keys = 64
		r.start(keys)
		for i := range keys {
			r.Deliver(strconv.Itoa(i))
		}
		for _, key := range r.take() {
			r.finish(key, errFailed)
		}
		r.clock.Step(219 * time.Millisecond) // the middle of the first retry's range
		if back := len(r.take()); back == 0 || back == keys {
			r.t.Errorf("%d of %d keys are back, want some but not all", back, keys)
		}
	})
}

func TestLenCountsDueKeysOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Deliver("a")
		r.Backfill("a")
		r.Backfill("b")
		r.DeliverAfter("c", time.Second)
		got := []int{r.Len()}
		r.clock.Step(time.Second)
		got = append(got, r.Len())
		r.start(1)
		if diff := cmp.Diff([]int{2, 3, 2}, append(got, r.Len())); diff != "" {
			r.t.Errorf("at first, after the delay, and with one being handled (-want +got):\n%s", diff)
		}
	})
}

func TestRunWaitsForHandlersAndDropsTheRest(t *testing.T) {
	withRig(t, func(r *rig) {
		ctx, cancel := context.WithCancel(r.t.Context())
		release, events := make(chan struct{}), make(chan string, 10)
		r.Deliver("running")
		r.Deliver("waiting")
		r.DeliverAfter("delayed", time.Second)
		go func() {
			defer close(events)
			r.Run(ctx, 1, func(ctx context.Context, key string) error {
				<-ctx.Done()
				<-release
				events <- "handled " + key
				return errFailed
			})
			events <- "returned"
		}()
		synctest.Wait()
		cancel()
		synctest.Wait()
		close(release)
		synctest.Wait()
		r.Deliver("late")
		r.clock.Step(time.Hour)

		var got []string
		for event := range events {
			got = append(got, event)
		}
		if diff := cmp.Diff([]string{"handled running", "returned"}, got); diff != "" {
			r.t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

// A settled request's timer still runs. If it added the key as well, a worker that began between the two
// would handle the key twice. The test counts additions, which no scheduling can merge.
func TestTwoTimersForOneTimeAddOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		adds := &countedAdds{TypedInterface: r.queue}
		r.queue = adds
		r.start(1)

		r.DeliverAfter("a", time.Second)
		r.Deliver("a")
		r.expect(0, "a")
		r.finish("a", nil)
		r.DeliverAfter("a", time.Second)
		adds.count = 0
		r.expect(time.Second, "a")

		if adds.count != 1 {
			r.t.Errorf("the key was added %d times, want once", adds.count)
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

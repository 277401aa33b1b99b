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
	clocktesting "k8s.io/utils/clock/testing"
)

var errFailed = errors.New("failed")

// fixture is a Deliverer with a fake clock. A call of its handler blocks until the test finishes it.
type fixture struct {
	*Deliverer[string]
	t     *testing.T
	clock *clocktesting.FakeClock

	mu      sync.Mutex
	started []string
	running map[string]chan error
}

func withFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		fakeClock := clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		test(&fixture{Deliverer: New[string](fakeClock), t: t, clock: fakeClock, running: map[string]chan error{}})
	})
}

func (f *fixture) start(workers int) {
	go f.Run(f.t.Context(), workers, f.handle)
	synctest.Wait()
}

func (f *fixture) handle(ctx context.Context, key string) error {
	result := make(chan error)
	f.mu.Lock()
	f.started = append(f.started, key)
	f.running[key] = result
	f.mu.Unlock()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return nil
	}
}

// takeStarted returns the keys whose handlers have started since its last call.
func (f *fixture) takeStarted() []string {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	started := f.started
	f.started = nil
	return started
}

func (f *fixture) finish(key string, err error) {
	synctest.Wait()
	f.mu.Lock()
	result := f.running[key]
	f.mu.Unlock()
	result <- err
	synctest.Wait()
}

// expect advances the clock, and checks which keys have started since the last check.
func (f *fixture) expect(step time.Duration, want ...string) {
	f.t.Helper()
	synctest.Wait()
	f.clock.Step(step)
	if diff := cmp.Diff(want, f.takeStarted()); diff != "" {
		f.t.Fatalf("keys begun after a step of %s (-want +got):\n%s", step, diff)
	}
}

// expectRetry fails the running key, and checks that it is retried after 75% to 100% of delay.
func (f *fixture) expectRetry(key string, delay time.Duration) {
	f.t.Helper()
	f.finish(key, errFailed)
	f.expect(delay*3/4 - 1)
	f.expect(delay/4+1, key)
}

func TestTiming(t *testing.T) {
	for name, test := range map[string]func(*fixture){
		"a delay is never early": func(f *fixture) {
			f.DeliverAfter("a", time.Minute)
			f.expect(time.Minute - 1)
			f.expect(1, "a")
		},
		"a delay of zero or less is now": func(f *fixture) {
			f.DeliverAfter("a", 0)
			f.expect(0, "a")
			f.DeliverAfter("b", -time.Hour)
			f.expect(0, "b")
		},
		"an earlier time replaces a later one": func(f *fixture) {
			f.DeliverAfter("a", time.Hour)
			f.DeliverAfter("a", time.Second)
			f.expect(time.Second, "a")
			f.finish("a", nil)
			f.expect(2 * time.Hour)
		},
		"a later time doesn't postpone an earlier one": func(f *fixture) {
			f.DeliverAfter("a", time.Second)
			f.DeliverAfter("a", time.Hour)
			f.expect(time.Second, "a")
			f.finish("a", nil)
			f.expect(2 * time.Hour)
		},
		"a stale timer doesn't bring a later request forward": func(f *fixture) {
			f.DeliverAfter("a", time.Second)
			f.Deliver("a")
			f.expect(0, "a")
			f.finish("a", nil)
			f.DeliverAfter("a", time.Minute)
			f.expect(time.Minute - 1)
			f.expect(1, "a")
		},
		"keys don't share a time": func(f *fixture) {
			f.DeliverAfter("a", time.Minute)
			f.DeliverAfter("b", time.Second)
			f.expect(time.Second, "b")
			f.expect(59*time.Second, "a")
		},
		"requests during handling wait for it, and merge into one more turn": func(f *fixture) {
			f.Deliver("a")
			f.expect(0, "a")
			f.Deliver("a")
			f.Backfill("a")
			f.DeliverAfter("a", time.Second)
			f.expect(time.Hour)
			f.finish("a", nil)
			f.expect(0, "a")
			f.finish("a", nil)
			f.expect(time.Hour)
		},
		"a handler may ask for a later turn": func(f *fixture) {
			f.Deliver("a")
			f.expect(0, "a")
			f.DeliverAfter("a", time.Minute)
			f.finish("a", nil)
			f.expect(time.Minute - 1)
			f.expect(1, "a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				f.start(2)
				test(f)
			})
		})
	}
}

func TestBackoff(t *testing.T) {
	// Each case begins in the third attempt at "a", after two failures.
	for name, test := range map[string]func(*fixture){
		"it doubles up to a minute, and stays there": func(f *fixture) {
			for _, seconds := range []int{1, 2, 4, 8, 16, 32} {
				f.expectRetry("a", time.Duration(seconds)*time.Second)
			}
			for range 100 {
				f.expectRetry("a", time.Minute)
			}
		},
		"success resets it": func(f *fixture) {
			f.finish("a", nil)
			f.expect(time.Hour)
			f.Backfill("a")
			f.expect(0, "a")
			f.expectRetry("a", 250*time.Millisecond)
		},
		"a change cuts it short and resets it": func(f *fixture) {
			f.finish("a", errFailed)
			f.Deliver("a")
			f.expect(0, "a")
			f.expectRetry("a", 250*time.Millisecond)
		},
		"a backfill cuts it short but doesn't reset it": func(f *fixture) {
			f.finish("a", errFailed)
			f.Backfill("a")
			f.expect(0, "a")
			f.expectRetry("a", 2*time.Second)
		},
		"each key has its own": func(f *fixture) {
			f.Backfill("b")
			f.expect(0, "b")
			f.expectRetry("b", 250*time.Millisecond)
			f.expectRetry("a", time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				f.start(2)
				f.Deliver("a")
				f.expect(0, "a")
				f.expectRetry("a", 250*time.Millisecond)
				f.expectRetry("a", 500*time.Millisecond)
				test(f)
			})
		})
	}
}

func TestRetriesHaveJitter(t *testing.T) {
	withFixture(t, func(f *fixture) {
		const keys = 64
		f.start(keys)
		for i := range keys {
			f.Deliver(strconv.Itoa(i))
		}
		for _, key := range f.takeStarted() {
			f.finish(key, errFailed)
		}
		f.clock.Step(219 * time.Millisecond) // the middle of the first retry's range
		if back := len(f.takeStarted()); back == 0 || back == keys {
			f.t.Errorf("%d of %d keys are back, want some but not all", back, keys)
		}
	})
}

func TestLenCountsDueKeysOnce(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.Deliver("a")
		f.Backfill("a")
		f.Backfill("b")
		f.DeliverAfter("c", time.Second)
		got := []int{f.Len()}
		f.clock.Step(time.Second)
		got = append(got, f.Len())
		f.start(1)
		if diff := cmp.Diff([]int{2, 3, 2}, append(got, f.Len())); diff != "" {
			f.t.Errorf("at first, after the delay, and with one being handled (-want +got):\n%s", diff)
		}
	})
}

func TestRunWaitsForHandlersAndDropsTheRest(t *testing.T) {
	withFixture(t, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.t.Context())
		release, events := make(chan struct{}), make(chan string, 10)
		f.Deliver("running")
		f.Deliver("waiting")
		f.DeliverAfter("delayed", time.Second)
		go func() {
			defer close(events)
			f.Run(ctx, 1, func(ctx context.Context, key string) error {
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
		f.Deliver("late")
		f.clock.Step(time.Hour)

		var got []string
		for event := range events {
			got = append(got, event)
		}
		if diff := cmp.Diff([]string{"handled running", "returned"}, got); diff != "" {
			f.t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/test/expect"
)

// fixture is a fake host with one member's Lease, and a Listener with a lease duration of 10 s. It runs on fake time.
type fixture struct {
	t        *testing.T
	listener *Listener
	started  time.Time

	mu    sync.Mutex
	lease Lease
	// outage, if set, handles reads instead of the host.
	outage func(context.Context) error
	reads  int
	events []string
}

func withFixture(t *testing.T, silent bool, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, started: time.Now(), lease: Lease{UID: "lease", resourceVersion: "1"}}
		f.listener = NewListener(ListenerConfig{
			Duration:  10 * time.Second,
			Clock:     clock.RealClock{},
			Silent:    silent,
			ReadLease: f.read,
			OnEvent:   f.recordEvent,
		})
		f.listener.Observe(f.lease)
		go f.listener.Run(t.Context())
		test(f)
	})
}

func (f *fixture) recordEvent(event Event) {
	name := map[Event]string{Received: "heartbeat", Late: "late", Stopped: "stopped"}[event]
	f.change(func() { f.events = append(f.events, fmt.Sprint(time.Since(f.started), " ", name)) })
}

func (f *fixture) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
}

func (f *fixture) read(ctx context.Context) (Lease, error) {
	f.mu.Lock()
	lease, outage := f.lease, f.outage
	f.reads++
	f.mu.Unlock()
	if outage != nil {
		return Lease{}, outage(ctx)
	}
	return lease, nil
}

// write changes the Lease without notifying the Listener.
func (f *fixture) write(edit func(*Lease)) (lease Lease) {
	f.change(func() {
		version, _ := strconv.Atoi(f.lease.resourceVersion)
		f.lease.resourceVersion = strconv.Itoa(version + 1)
		edit(&f.lease)
		lease = f.lease
	})
	return lease
}

func (f *fixture) heartbeat(at time.Time) {
	f.listener.Observe(f.write(func(l *Lease) { l.renewTime = at }))
}

// expect lets some seconds pass, and checks the events since the last check.
func (f *fixture) expect(seconds int, events ...string) {
	f.t.Helper()
	time.Sleep(time.Duration(seconds) * time.Second)
	synctest.Wait()
	f.change(func() {
		expect.Equal(f.t, "events", events, f.events)
		f.events = nil
	})
}

func (f *fixture) expectReads(want int) {
	f.t.Helper()
	f.change(func() { expect.Equal(f.t, "reads", want, f.reads) })
}

func refuse(context.Context) error { return errors.New("connection refused") }

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestListener(t *testing.T) {
	afterOutage := func(outage func(context.Context) error, then func(*fixture)) func(*fixture) {
		return func(f *fixture) {
			f.change(func() { f.outage = outage })
			f.expect(601)
			f.change(func() { f.outage = nil })
			then(f)
		}
	}
	for name, test := range map[string]func(*fixture){
		"silence is late after 3 durations and stopped after 5, to the second": func(f *fixture) {
			f.expect(7)
			f.heartbeat(time.Now())
			f.expect(600, "7s heartbeat", "37s late", "57s stopped")
			f.expectReads(8)
			f.heartbeat(time.Now())
			f.expect(30, "10m7s heartbeat", "10m37s late")
		},
		"heartbeats on time cost no read, whatever the member's clock shows": func(f *fixture) {
			now := f.started
			for i, at := range []time.Time{now.AddDate(-20, 0, 0), now.AddDate(20, 0, 0), now, now.Add(-time.Microsecond)} {
				f.heartbeat(at)
				f.expect(10, fmt.Sprint(time.Duration(i)*10*time.Second, " heartbeat"))
			}
			f.expectReads(0)
		},
		"a time in the future doesn't extend the grace period": func(f *fixture) {
			f.heartbeat(f.started.AddDate(20, 0, 0))
			f.expect(50, "0s heartbeat", "30s late", "50s stopped")
		},
		"a relist, another edit, a removed time and a new Lease are no heartbeats": func(f *fixture) {
			f.heartbeat(time.Now())
			f.expect(9, "0s heartbeat")
			f.listener.Observe(f.lease)
			f.listener.Observe(f.write(func(l *Lease) { l.holder = "other" }))
			f.heartbeat(time.Time{})
			f.listener.Observe(Lease{})
			f.listener.Observe(f.write(func(l *Lease) {
				l.UID = "new"
				l.renewTime = time.Now()
			}))
			f.expect(41, "30s late", "50s stopped")
		},
		"a heartbeat that the watch misses is found by a read, and counts once": func(f *fixture) {
			old := f.write(func(l *Lease) { l.renewTime = time.Now() })
			latest := f.write(func(l *Lease) { l.renewTime = time.Now().Add(time.Second) })
			f.expect(20, "15s heartbeat")
			f.listener.Observe(old)
			f.listener.Observe(latest)
			f.expect(25, "45s late")
		},
		"a member that sends a heartbeat after the host was down is never late": afterOutage(refuse, func(f *fixture) {
			f.expect(29)
			f.heartbeat(time.Now())
			f.expect(1, "10m30s heartbeat")
		}),
		"one that doesn't gets a full grace period from the host's return": afterOutage(refuse, func(f *fixture) {
			f.expect(60, "10m35s late", "10m55s stopped")
		}),
		"a hung host is down too": afterOutage(hang, func(f *fixture) {
			f.expect(60, "10m35s late", "10m55s stopped")
		}),
	} {
		t.Run(name, func(t *testing.T) { withFixture(t, false, test) })
	}
}

func TestListenerWaitsForTheFirstHeartbeatOfASilentMember(t *testing.T) {
	withFixture(t, true, func(f *fixture) {
		f.expect(600)
		f.expectReads(0)
		f.heartbeat(time.Now())
		f.expect(30, "10m0s heartbeat", "10m30s late")
	})
}

func TestPausedProcessIsAnOutage(t *testing.T) {
	withFixture(t, true, func(f *fixture) {
		delayed := f.listener.newSilence(time.Now().Add(-time.Hour), Received)
		delayed.nextCheck = delayed.since.Add(30 * time.Second)
		expect.Equal(f.t, "the start of the silence", time.Now(), f.listener.check(f.t.Context(), delayed).since)
		f.expect(0)
	})
}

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

// post is a host with one member's Lease, and a Listener for a duration of 10 s, in a bubble's time.
type post struct {
	t        *testing.T
	listener *Listener
	began    time.Time

	mu    sync.Mutex
	lease Lease
	// outage, if set, answers reads in the host's place.
	outage func(context.Context) error
	reads  int
	found  []string
}

func withPost(t *testing.T, silent bool, test func(*post)) {
	synctest.Test(t, func(t *testing.T) {
		p := &post{t: t, began: time.Now(), lease: Lease{UID: "lease", version: "1"}}
		p.listener = NewListener(ListenerConfig{Duration: 10 * time.Second, Clock: clock.RealClock{}, Silent: silent, Read: p.read, Found: func(pulse Pulse) {
			p.change(func() {
				p.found = append(p.found, fmt.Sprint(time.Since(p.began), " ", map[Pulse]string{Beating: "beat", Late: "late", Stopped: "stopped"}[pulse]))
			})
		}})
		p.listener.See(p.lease)
		go p.listener.Run(t.Context())
		test(p)
	})
}

func (p *post) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
}

func (p *post) read(ctx context.Context) (Lease, error) {
	p.mu.Lock()
	lease, outage := p.lease, p.outage
	p.reads++
	p.mu.Unlock()
	if outage != nil {
		return Lease{}, outage(ctx)
	}
	return lease, nil
}

// write changes the Lease, unseen by the watch.
func (p *post) write(edit func(*Lease)) (lease Lease) {
	p.change(func() {
		version, _ := strconv.Atoi(p.lease.version)
		p.lease.version = strconv.Itoa(version + 1)
		edit(&p.lease)
		lease = p.lease
	})
	return lease
}

func (p *post) beat(at time.Time) {
	p.listener.See(p.write(func(l *Lease) { l.renewed = at }))
}

// expect lets some seconds pass, and checks what was found since the last check.
func (p *post) expect(seconds int, found ...string) {
	p.t.Helper()
	time.Sleep(time.Duration(seconds) * time.Second)
	synctest.Wait()
	p.change(func() {
		expect.Equal(p.t, "found", found, p.found)
		p.found = nil
	})
}

func (p *post) expectReads(want int) {
	p.t.Helper()
	p.change(func() { expect.Equal(p.t, "reads", want, p.reads) })
}

func refuse(context.Context) error { return errors.New("connection refused") }

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestListener(t *testing.T) {
	outlast := func(outage func(context.Context) error, then func(*post)) func(*post) {
		return func(p *post) {
			p.change(func() { p.outage = outage })
			p.expect(601)
			p.change(func() { p.outage = nil })
			then(p)
		}
	}
	for name, test := range map[string]func(*post){
		"silence is late after 3 durations and stopped after 5, to the second": func(p *post) {
			p.expect(7)
			p.beat(time.Now())
			p.expect(600, "7s beat", "37s late", "57s stopped")
			p.expectReads(8)
			p.beat(time.Now())
			p.expect(30, "10m7s beat", "10m37s late")
		},
		"beats on time cost no read, whatever the member's clock says": func(p *post) {
			for i, at := range []time.Time{p.began.AddDate(-20, 0, 0), p.began.AddDate(20, 0, 0), p.began, p.began.Add(-time.Microsecond)} {
				p.beat(at)
				p.expect(10, fmt.Sprint(time.Duration(i)*10*time.Second, " beat"))
			}
			p.expectReads(0)
		},
		"a time in the future buys no grace": func(p *post) {
			p.beat(p.began.AddDate(20, 0, 0))
			p.expect(50, "0s beat", "30s late", "50s stopped")
		},
		"a relist, another edit, a time taken off and a new Lease are no beats": func(p *post) {
			p.beat(time.Now())
			p.expect(9, "0s beat")
			p.listener.See(p.lease)
			p.listener.See(p.write(func(l *Lease) { l.holder = "other" }))
			p.beat(time.Time{})
			p.listener.See(Lease{})
			p.listener.See(p.write(func(l *Lease) { l.UID, l.renewed = "new", time.Now() }))
			p.expect(41, "30s late", "50s stopped")
		},
		"a beat that the watch misses is found by a read, and counts once": func(p *post) {
			old := p.write(func(l *Lease) { l.renewed = time.Now() })
			latest := p.write(func(l *Lease) { l.renewed = time.Now().Add(time.Second) })
			p.expect(20, "15s beat")
			p.listener.See(old)
			p.listener.See(latest)
			p.expect(25, "45s late")
		},
		"a member that beats after the host was down is never late": outlast(refuse, func(p *post) {
			p.expect(29)
			p.beat(time.Now())
			p.expect(1, "10m30s beat")
		}),
		"one that doesn't gets a whole grace from the host's return": outlast(refuse, func(p *post) {
			p.expect(60, "10m35s late", "10m55s stopped")
		}),
		"a hung host is down too": outlast(hang, func(p *post) {
			p.expect(60, "10m35s late", "10m55s stopped")
		}),
	} {
		t.Run(name, func(t *testing.T) { withPost(t, false, test) })
	}
}

func TestListenerWaitsForTheFirstBeatOfASilentMember(t *testing.T) {
	withPost(t, true, func(p *post) {
		p.expect(600)
		p.expectReads(0)
		p.beat(time.Now())
		p.expect(30, "10m0s beat", "10m30s late")
	})
}

func TestPausedProcessIsAnOutage(t *testing.T) {
	withPost(t, true, func(p *post) {
		overslept := p.listener.silenceFrom(time.Now().Add(-time.Hour), Beating)
		overslept.check = overslept.since.Add(30 * time.Second)
		expect.Equal(p.t, "the start of the silence", time.Now(), p.listener.check(p.t.Context(), overslept).since)
		p.expect(0)
	})
}

package cluster

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clocktesting "k8s.io/utils/clock/testing"
)

// advance steps the clock a little at a time, and lets all that is due happen after each step.
func advance(clock *clocktesting.FakeClock, span time.Duration) {
	const step = 500 * time.Millisecond
	synctest.Wait()
	for range span / step {
		clock.Step(step)
		synctest.Wait()
	}
}

// watchMonitor runs a monitor for span, and returns its reports. A probe comes every 5 s and a survey
// every 15 s. prepare may change the monitor, and the member now or at a later time.
func watchMonitor(t *testing.T, span time.Duration, prepare func(*monitor, *stub, *clocktesting.FakeClock)) (reports []string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		clock, member := clocktesting.NewFakeClock(epoch), newStub("a")
		var mu sync.Mutex
		report := func(what string) {
			mu.Lock()
			defer mu.Unlock()
			if ctx.Err() == nil {
				reports = append(reports, fmt.Sprint(clock.Since(epoch), " ", what))
			}
		}
		m := &monitor{
			options: testOptions, clock: clock, conn: member.inMemory(t), probeTime: prometheus.ObserverFunc(func(float64) {}),
			onProbe:  func(o outcome, _ time.Time) { report(o.reason) },
			onSurvey: func(s survey) { report("survey of " + s.id) },
		}
		m.options.ZoneRefreshPeriod = 15 * time.Second
		prepare(m, member, clock)
		var running sync.WaitGroup
		running.Go(func() { m.run(ctx) })
		advance(clock, span)
		cancel()
		running.Wait()
	})
	return reports
}

// slowNodes makes each node list take a second, so that a survey's report can't race a probe's.
func slowNodes(member *stub, clock *clocktesting.FakeClock) {
	member.route(nodesPath, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-clock.After(time.Second):
			nodePage("", "")(w, r)
		case <-r.Context().Done():
		}
	})
}

func TestMonitor(t *testing.T) {
	type fakeClock = clocktesting.FakeClock
	for name, test := range map[string]struct {
		span    time.Duration
		prepare func(*monitor, *stub, *fakeClock)
		want    []string
	}{
		"a new member is surveyed before its first probe is reported": {
			10 * time.Second, func(*monitor, *stub, *fakeClock) {},
			[]string{"0s survey of a", "0s Healthy", "5s Healthy", "10s Healthy"},
		},
		"a known member doesn't wait for its survey, which comes every refresh period": {
			20 * time.Second, func(m *monitor, member *stub, clock *fakeClock) {
				m.knownID = "a"
				slowNodes(member, clock)
			},
			[]string{"0s Healthy", "1s survey of a", "5s Healthy", "10s Healthy", "15s Healthy", "16s survey of a", "20s Healthy"},
		},
		"a hung node list holds up only the first probe, and briefly": {
			20 * time.Second, func(_ *monitor, member *stub, _ *fakeClock) { member.route(nodesPath, hang) },
			[]string{"500ms Healthy", "5s Healthy", "10s Healthy", "15s Healthy", "20s Healthy"},
		},
		"a rebuilt member is surveyed at once": {
			5 * time.Second, func(_ *monitor, member *stub, clock *fakeClock) {
				clock.AfterFunc(time.Second, func() { member.route(kubeSystem, identify("b")) })
			},
			[]string{"0s survey of a", "0s Healthy", "5s survey of b", "5s Healthy"},
		},
		"a member is surveyed when it recovers, and not while it is down": {
			12 * time.Second, func(m *monitor, member *stub, clock *fakeClock) {
				m.knownID = "a"
				slowNodes(member, clock)
				clock.AfterFunc(2*time.Second, func() { member.route("/healthz", answer(500, "")) })
				clock.AfterFunc(7*time.Second, func() { member.route("/healthz", answer(200, "ok")) })
			},
			[]string{"0s Healthy", "1s survey of a", "5s Unhealthy", "10s Healthy", "11s survey of a"},
		},
		"unusable credentials fail at the pace of probes": {
			10 * time.Second, func(m *monitor, _ *stub, _ *fakeClock) {
				m.conn, m.unusable = nil, verdict{"False", "InvalidCredentials", "the Secret is missing"}
			},
			[]string{"0s InvalidCredentials", "5s InvalidCredentials", "10s InvalidCredentials"},
		},
	} {
		t.Run(name, func(t *testing.T) { check(t, "reports", test.want, watchMonitor(t, test.span, test.prepare)) })
	}
}

func TestTheTimeAProbeTakesDoesNotPostponeTheRefresh(t *testing.T) {
	got := watchMonitor(t, 17*time.Second, func(m *monitor, member *stub, clock *clocktesting.FakeClock) {
		m.knownID = "a"
		slowNodes(member, clock)
		member.route("/healthz", func(http.ResponseWriter, *http.Request) { <-clock.After(500 * time.Millisecond) })
	})
	check(t, "reports", []string{"500ms Healthy", "1.5s survey of a", "5.5s Healthy", "10.5s Healthy", "15.5s Healthy", "16.5s survey of a"}, got)
}

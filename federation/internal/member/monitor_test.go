package member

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

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/test/fakemember"
)

// advance steps the clock a little at a time, and waits after each step until all goroutines are blocked.
func advance(clock *clocktesting.FakeClock, span time.Duration) {
	const step = 500 * time.Millisecond
	synctest.Wait()
	for range span / step {
		clock.Step(step)
		synctest.Wait()
	}
}

// runMonitor runs a monitor for span, and returns its reports. It probes every 5 s, and reads the
// Info every 15 s. prepare may change the monitor, and the member now or at a later time.
func runMonitor(
	t *testing.T, span time.Duration, prepare func(*Monitor, *fakemember.Server, *clocktesting.FakeClock),
) (reports []string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		clock, member := clocktesting.NewFakeClock(epoch), fakemember.New("a")
		var mu sync.Mutex
		report := func(what string) {
			mu.Lock()
			defer mu.Unlock()
			if ctx.Err() == nil {
				reports = append(reports, fmt.Sprint(clock.Since(epoch), " ", what))
			}
		}
		m := &Monitor{
			Config:        config.Default(),
			Clock:         clock,
			HealthPath:    "/healthz",
			Connection:    connectInMemory(t, member),
			ProbeDuration: prometheus.ObserverFunc(func(float64) {}),
			OnProbe:       func(result ProbeResult, _ time.Time) { report(result.Reason) },
			OnInfo:        func(update InfoUpdate) { report("info of " + update.ClusterID) },
		}
		m.Config.ZoneRefreshPeriod = 15 * time.Second
		prepare(m, member, clock)
		var running sync.WaitGroup
		running.Go(func() { m.Run(ctx) })
		advance(clock, span)
		cancel()
		running.Wait()
	})
	return reports
}

// slowNodes makes each node list take a second, so that the reports of the Info and of a probe can't race.
func slowNodes(member *fakemember.Server, clock *clocktesting.FakeClock) {
	member.Handle(fakemember.NodesPath, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-clock.After(time.Second):
			fakemember.NodePage("", "")(w, r)
		case <-r.Context().Done():
		}
	})
}

func TestMonitor(t *testing.T) {
	type fakeClock = clocktesting.FakeClock
	for name, test := range map[string]struct {
		span    time.Duration
		prepare func(*Monitor, *fakemember.Server, *fakeClock)
		want    []string
	}{
		"a new member's info is read before its first probe is reported": {
			span:    10 * time.Second,
			prepare: func(*Monitor, *fakemember.Server, *fakeClock) {},
			want:    []string{"0s info of a", "0s Healthy", "5s Healthy", "10s Healthy"},
		},
		"a known member doesn't wait for its info, which is read every refresh period": {
			span: 20 * time.Second,
			prepare: func(m *Monitor, member *fakemember.Server, clock *fakeClock) {
				m.KnownClusterID = "a"
				slowNodes(member, clock)
			},
			want: []string{
				"0s Healthy", "1s info of a", "5s Healthy", "10s Healthy", "15s Healthy", "16s info of a", "20s Healthy",
			},
		},
		"a hung node list delays only the first probe, and briefly": {
			span: 20 * time.Second,
			prepare: func(_ *Monitor, member *fakemember.Server, _ *fakeClock) {
				member.Handle(fakemember.NodesPath, fakemember.Hang)
			},
			want: []string{"500ms Healthy", "5s Healthy", "10s Healthy", "15s Healthy", "20s Healthy"},
		},
		"a rebuilt member's info is read at once": {
			span: 5 * time.Second,
			prepare: func(_ *Monitor, member *fakemember.Server, clock *fakeClock) {
				clock.AfterFunc(time.Second, func() { member.Handle(fakemember.KubeSystemPath, fakemember.ClusterID("b")) })
			},
			want: []string{"0s info of a", "0s Healthy", "5s info of b", "5s Healthy"},
		},
		"a member's info is read when it recovers, and not while it is down": {
			span: 12 * time.Second,
			prepare: func(m *Monitor, member *fakemember.Server, clock *fakeClock) {
				m.KnownClusterID = "a"
				slowNodes(member, clock)
				clock.AfterFunc(2*time.Second, func() { member.Handle("/healthz", fakemember.Respond(500, "")) })
				clock.AfterFunc(7*time.Second, func() { member.Handle("/healthz", fakemember.Respond(200, "ok")) })
			},
			want: []string{"0s Healthy", "1s info of a", "5s Unhealthy", "10s Healthy", "11s info of a"},
		},
		"unusable credentials fail at the pace of probes": {
			span: 10 * time.Second,
			prepare: func(m *Monitor, _ *fakemember.Server, _ *fakeClock) {
				m.Connection = nil
				m.CredentialsProblem = FalseCondition("InvalidCredentials", "the Secret is missing")
			},
			want: []string{"0s InvalidCredentials", "5s InvalidCredentials", "10s InvalidCredentials"},
		},
	} {
		t.Run(name, func(t *testing.T) { check(t, "reports", test.want, runMonitor(t, test.span, test.prepare)) })
	}
}

func TestTheTimeAProbeTakesDoesNotPostponeTheRefresh(t *testing.T) {
	got := runMonitor(t, 17*time.Second, func(m *Monitor, member *fakemember.Server, clock *clocktesting.FakeClock) {
		m.KnownClusterID = "a"
		slowNodes(member, clock)
		member.Handle("/healthz", func(http.ResponseWriter, *http.Request) { <-clock.After(500 * time.Millisecond) })
	})
	want := []string{"500ms Healthy", "1.5s info of a", "5.5s Healthy", "10.5s Healthy", "15.5s Healthy", "16.5s info of a"}
	check(t, "reports", want, got)
}

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const (
	// noSweep leaves nothing but its own timer to mark a silent member.
	noSweep = "--cluster-monitor-period=1h"
	// pastTheGrace is longer than 5 durations of a secondLease, and than 3 of a shortLease.
	pastTheGrace = 6500 * time.Millisecond
)

// awaitSilent waits for all that the host says of a member whose beats have stopped.
func (e *env) awaitSilent(name string) {
	e.Helper()
	e.awaitCondition(name, "Connected", "False/Disconnected")
	e.awaitCondition(name, "ImportsResources", "False/Disconnected")
	e.awaitCondition(name, "Ready", "Unknown/LeaseUpdateStopped")
}

// wantFullGrace waits for a member with a secondLease to be marked down, and wants neither mark before it is due.
// A slow machine can only make them later.
func (e *env) wantFullGrace(name string, since time.Time) {
	e.Helper()
	e.awaitCondition(name, "Connected", "False/Disconnected")
	if silence := time.Since(since); silence < 3*time.Second {
		e.Errorf("%s was Disconnected after %v, before 3 durations", name, silence)
	}
	e.awaitSilent(name)
	if silence := time.Since(since); silence < 5*time.Second {
		e.Errorf("%s was not Ready after %v, before 5 durations", name, silence)
	}
}

// awaitLease waits for a member's Lease to exist with a duration.
func (e *env) awaitLease(name string, seconds int32) {
	e.Helper()
	e.eventually(fmt.Sprintf("the Lease of %s to last %d s", name, seconds), func() error {
		lease, err := host.Client.CoordinationV1().Leases(v1alpha1.MemberNamespace(name)).Get(e.ctx, v1alpha1.HeartbeatLease, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return unless(lease.Spec.LeaseDurationSeconds != nil && *lease.Spec.LeaseDurationSeconds == seconds, "it is %v", &lease.Spec)
	})
}

func (e *env) deleteLease(name string) {
	e.Helper()
	e.check(host.Client.CoordinationV1().Leases(v1alpha1.MemberNamespace(name)).Delete(e.ctx, v1alpha1.HeartbeatLease, metav1.DeleteOptions{}))
}

func TestHeartbeats(t *testing.T) {
	e := newEnv(t)
	m := e.startAlone(noSweep)
	skewed := func(clock func() time.Time) func(*env) {
		return func(e *env) {
			a, stop := e.beatingActor("skewed", clock)
			wantUntouched := e.rememberMembers(a.name)
			a.beatFor(pastTheGrace)
			wantUntouched(e)
			stop()
			last := time.Now()
			e.check(a.beat(clock()))
			e.wantFullGrace(a.name, last)
		}
	}
	began := time.Now()
	e.together(map[string]func(*env){
		"a clock years behind":        skewed(func() time.Time { return time.Now().AddDate(-30, 0, 0) }),
		"a clock years ahead":         skewed(func() time.Time { return time.Now().AddDate(30, 0, 0) }),
		"a clock that runs backwards": skewed(func() time.Time { return began.Add(-time.Since(began)) }),

		"silence and recovery": func(e *env) {
			a, stop := e.beatingActor("silent", time.Now)
			stop()
			last := time.Now()
			e.check(a.beat(last))
			e.wantFullGrace(a.name, last)
			e.awaitEvent(e.storedMember(a.name), "Warning", "LeaseUpdateStopped")
			ready := fmt.Sprintf(`atoll_member_ready{member=%q}`, a.name)
			e.eventually(ready, func() error {
				value, err := m.metric(ready)
				return unless(err == nil && value == 0, "it is %v (%v)", value, err)
			})

			a.keepBeating(time.Now)
			e.awaitCondition(a.name, "Connected", "True/Connected")
			e.awaitCondition(a.name, "ImportsResources", "True/ElectedLeader")
			e.awaitMember(a.name, "Healthy")
		},

		"a member that never beats": func(e *env) {
			witness, _ := e.beatingActor("witness", time.Now)
			a := e.newActor(unique("mute"), secondLease)
			a.announce()
			e.check(a.patchLease(`{"metadata":{"labels":{"touched":"yes"}},"spec":{"holderIdentity":"someone"}}`))
			e.deleteLease(a.name)
			e.awaitLease(a.name, 1)
			witness.beatFor(pastTheGrace)
			e.awaitCondition(a.name, "Connected", "Unknown/NeverConnected")
			e.awaitCondition(a.name, "Ready", "Unknown/NeverConnected")
			e.awaitCondition(a.name, "ImportsResources", "False/NeverConnected")
			beats, err := m.metric(heartbeatsOf(a.name))
			e.check(err)
			e.wantEqual("beats", 0.0, beats)
		},

		"the Cluster sets the duration, and the agent can't": func(e *env) {
			a := e.readyActor("hurried")
			e.awaitLease(a.name, 3600)
			e.patchMember(a.name, `{"spec":{"leaseDurationSeconds":1}}`)
			e.awaitLease(a.name, 1)
			e.check(a.patchLease(`{"spec":{"leaseDurationSeconds":2147483647}}`))
			e.awaitLease(a.name, 1)
			e.awaitSilent(a.name)
		},

		"a longer duration is a longer grace": func(e *env) {
			witness, _ := e.beatingActor("witness", time.Now)
			a, stop := e.beatingActor("calm", time.Now)
			e.patchMember(a.name, `{"spec":{"leaseDurationSeconds":3600}}`)
			e.awaitLease(a.name, 3600)
			e.awaitMember(a.name, "Healthy")
			stop()
			wantUntouched := e.rememberMembers(a.name)
			witness.beatFor(pastTheGrace)
			wantUntouched(e)
		},
	})
}

func TestOnlyANewRenewTimeIsABeat(t *testing.T) {
	e := newEnv(t)
	g := e.gateway(host)
	m := e.startAlone("--kubeconfig", e.writeFile("kubeconfig", e.kubeconfigThrough(g), 0o600))
	subject, witness := e.readyActor("subject"), e.readyActor("witness")
	// The host sees the Leases' changes in order, so it has seen all that came before a beat of the witness.
	wantNoBeat := func(e *env) {
		e.Helper()
		e.check(witness.beat(time.Now()))
		beats := float64(witness.beats.Load())
		m.awaitMetric(heartbeatsOf(witness.name), beats, beats)
		e.wantEqual("beats", 1.0, m.mustMetric(heartbeatsOf(subject.name)))
	}

	e.run("a beat costs the host no write", func(e *env) {
		a := e.audit()
		for range 20 {
			wantNoBeat(e)
		}
		for _, write := range a.writes(host) {
			// The events of joining may still be on their way.
			if !strings.Contains(write, "events") {
				e.Errorf("the host got the write %q", write)
			}
		}
		e.wantEqual("writes of Leases", 20, a.count(host, "patch", "leases")+a.count(host, "update", "leases"))
	})
	e.run("another field", func(e *env) {
		e.check(subject.patchLease(`{"spec":{"holderIdentity":"other","acquireTime":"2030-01-01T00:00:00.000000Z"}}`))
		wantNoBeat(e)
	})
	e.run("a relist", func(e *env) {
		var relisted atomic.Bool
		g.intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, "/leases") || relisted.Load() {
				return false
			}
			if query := r.URL.Query(); !query.Has("watch") || query.Has("sendInitialEvents") {
				relisted.Store(true)
				return false
			}
			http.Error(w, "too old resource version", http.StatusGone)
			return true
		})
		g.CloseClientConnections()
		e.eventually("a new list of the Leases", func() error { return unless(relisted.Load(), "there was none") })
		// The first beat may come with the list, whose items are in no order.
		wantNoBeat(e)
		wantNoBeat(e)
	})
	e.run("no renewTime", func(e *env) {
		e.check(subject.patchLease(`{"spec":{"renewTime":null}}`))
		wantNoBeat(e)
	})
	e.run("a new Lease", func(e *env) {
		e.deleteLease(subject.name)
		e.awaitLease(subject.name, 3600)
		wantNoBeat(e)
		e.check(subject.beat(time.Now()))
		m.awaitMetric(heartbeatsOf(subject.name), 2, 2)
	})
}

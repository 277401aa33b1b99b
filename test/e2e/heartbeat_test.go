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
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

const (
	// noPeriodicProbe leaves only the lease timer to mark a silent member as down.
	noPeriodicProbe = "--cluster-monitor-period=1h"
	// pastGracePeriod is longer than 5 lease durations of OneSecondLease, and than 3 of ShortLease.
	pastGracePeriod = 6500 * time.Millisecond
)

// wantFullGrace waits until a member with OneSecondLease is Disconnected and then not Ready, and checks that neither
// happens early. A slow machine can only make them later.
func wantFullGrace(e *framework.Env, name string, since time.Time) {
	e.Helper()
	e.AwaitMemberCondition(name, "Connected", "False/Disconnected")
	if silence := time.Since(since); silence < 3*time.Second {
		e.Errorf("%s was Disconnected after %v, before 3 durations", name, silence)
	}
	e.AwaitDisconnected(name)
	if silence := time.Since(since); silence < 5*time.Second {
		e.Errorf("%s was not Ready after %v, before 5 durations", name, silence)
	}
}

func deleteLease(e *framework.Env, name string) {
	e.Helper()
	e.NoError(host.Client.CoordinationV1().Leases(v1alpha1.MemberNamespace(name)).
		Delete(e.Ctx, v1alpha1.HeartbeatLease, metav1.DeleteOptions{}))
}

func TestHeartbeats(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManagerNoElection(noPeriodicProbe)
	skewed := func(clock func() time.Time) func(*framework.Env) {
		return func(e *framework.Env) {
			a, stop := e.HeartbeatingFakeAgent("skewed", clock)
			wantUnchanged := e.SnapshotMembers(a.Name)
			a.AwaitHeartbeatsFor(pastGracePeriod)
			wantUnchanged(e)
			stop()
			last := time.Now()
			e.NoError(a.Heartbeat(clock()))
			wantFullGrace(e, a.Name, last)
		}
	}
	began := time.Now()
	e.RunConcurrently(map[string]func(*framework.Env){
		"a clock years behind":        skewed(func() time.Time { return time.Now().AddDate(-30, 0, 0) }),
		"a clock years ahead":         skewed(func() time.Time { return time.Now().AddDate(30, 0, 0) }),
		"a clock that runs backwards": skewed(func() time.Time { return began.Add(-time.Since(began)) }),

		"silence and recovery": func(e *framework.Env) {
			a, stop := e.HeartbeatingFakeAgent("silent", time.Now)
			stop()
			last := time.Now()
			e.NoError(a.Heartbeat(last))
			wantFullGrace(e, a.Name, last)
			e.AwaitEvent(e.GetMember(a.Name), "Warning", "LeaseUpdateStopped")
			ready := fmt.Sprintf(`atoll_member_ready{member=%q}`, a.Name)
			e.Eventually(ready, func() error {
				value, err := m.Metric(ready)
				return framework.ErrorUnless(err == nil && value == 0, "it is %v (%v)", value, err)
			})

			a.StartHeartbeats(time.Now)
			e.AwaitMemberCondition(a.Name, "Connected", "True/Connected")
			e.AwaitMemberCondition(a.Name, "ImportsResources", "True/ElectedLeader")
			e.AwaitMember(a.Name, "Healthy")
		},

		"a member that never sends a heartbeat": func(e *framework.Env) {
			witness, _ := e.HeartbeatingFakeAgent("witness", time.Now)
			a := e.NewFakeAgent(framework.UniqueName("mute"), framework.OneSecondLease)
			a.Announce()
			e.NoError(a.PatchLease(`{"metadata":{"labels":{"touched":"yes"}},"spec":{"holderIdentity":"someone"}}`))
			deleteLease(e, a.Name)
			e.AwaitLease(a.Name, 1)
			witness.AwaitHeartbeatsFor(pastGracePeriod)
			e.AwaitMemberCondition(a.Name, "Connected", "Unknown/NeverConnected")
			e.AwaitMemberCondition(a.Name, "Ready", "Unknown/NeverConnected")
			e.AwaitMemberCondition(a.Name, "ImportsResources", "False/NeverConnected")
			heartbeats, err := m.Metric(framework.HeartbeatSeries(a.Name))
			e.NoError(err)
			e.WantEqual("heartbeats", 0.0, heartbeats)
		},

		"the Cluster sets the duration, and the agent can't": func(e *framework.Env) {
			a := e.ReadyFakeAgent("hurried")
			e.AwaitLease(a.Name, 3600)
			e.PatchMember(a.Name, `{"spec":{"leaseDurationSeconds":1}}`)
			e.AwaitLease(a.Name, 1)
			e.NoError(a.PatchLease(`{"spec":{"leaseDurationSeconds":2147483647}}`))
			e.AwaitLease(a.Name, 1)
			e.AwaitDisconnected(a.Name)
		},

		"a longer duration is a longer grace": func(e *framework.Env) {
			witness, _ := e.HeartbeatingFakeAgent("witness", time.Now)
			a, stop := e.HeartbeatingFakeAgent("calm", time.Now)
			e.PatchMember(a.Name, `{"spec":{"leaseDurationSeconds":3600}}`)
			e.AwaitLease(a.Name, 3600)
			e.AwaitMember(a.Name, "Healthy")
			stop()
			wantUnchanged := e.SnapshotMembers(a.Name)
			witness.AwaitHeartbeatsFor(pastGracePeriod)
			wantUnchanged(e)
		},
	})
}

func TestOnlyANewRenewTimeIsAHeartbeat(t *testing.T) {
	e := framework.NewEnv(t)
	g := e.NewGateway(host)
	m := e.StartManagerNoElection("--kubeconfig", e.WriteFile("kubeconfig", e.KubeconfigThrough(g), 0o600))
	subject, witness := e.ReadyFakeAgent("subject"), e.ReadyFakeAgent("witness")
	// The host processes changes of Leases in order, so once it has counted a heartbeat of the witness, it has seen
	// every earlier change.
	wantNoHeartbeat := func(e *framework.Env) {
		e.Helper()
		e.NoError(witness.Heartbeat(time.Now()))
		heartbeats := float64(witness.Heartbeats.Load())
		m.AwaitMetric(framework.HeartbeatSeries(witness.Name), heartbeats, heartbeats)
		e.WantEqual("heartbeats", 1.0, m.MustMetric(framework.HeartbeatSeries(subject.Name)))
	}

	e.Run("a heartbeat costs the host no write", func(e *framework.Env) {
		a := e.StartAudit()
		for range 20 {
			wantNoHeartbeat(e)
		}
		for _, write := range a.Writes(host) {
			// The events of joining may still be on their way.
			if !strings.Contains(write, "events") {
				e.Errorf("the host got the write %q", write)
			}
		}
		e.WantEqual("writes of Leases", 20, a.Count(host, "patch", "leases")+a.Count(host, "update", "leases"))
	})
	e.Run("another field", func(e *framework.Env) {
		e.NoError(subject.PatchLease(`{"spec":{"holderIdentity":"other","acquireTime":"2030-01-01T00:00:00.000000Z"}}`))
		wantNoHeartbeat(e)
	})
	e.Run("a relist", func(e *framework.Env) {
		var relisted atomic.Bool
		g.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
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
		e.Eventually("a new list of the Leases", func() error { return framework.ErrorUnless(relisted.Load(), "there was none") })
		// The first heartbeat may arrive with the list, whose items are not ordered by time.
		wantNoHeartbeat(e)
		wantNoHeartbeat(e)
	})
	e.Run("no renewTime", func(e *framework.Env) {
		e.NoError(subject.PatchLease(`{"spec":{"renewTime":null}}`))
		wantNoHeartbeat(e)
	})
	e.Run("a new Lease", func(e *framework.Env) {
		deleteLease(e, subject.Name)
		e.AwaitLease(subject.Name, 3600)
		wantNoHeartbeat(e)
		e.NoError(subject.Heartbeat(time.Now()))
		m.AwaitMetric(framework.HeartbeatSeries(subject.Name), 2, 2)
	})
}

package e2e

import (
	"testing"
	"time"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func TestHostOutageMarksNoMemberDown(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManagerNoElection()
	dead, stop := e.HeartbeatingFakeAgent("dead", time.Now)
	stop()
	e.JoinPull(eu, framework.NoLeaderElection)
	name := e.FederateTo(eu.Name)
	config := e.Object(eu, name, "ConfigMap/settings")
	heartbeating, _ := e.HeartbeatingFakeAgent("beating", time.Now)
	e.AwaitDisconnected(dead.Name)
	e.AwaitTopology(eu, `0 nodes in "" []`)
	// An outage must not mark the dead member as up, either.
	wantUnchanged := e.SnapshotMembers(eu.Name, heartbeating.Name, dead.Name)

	for _, outage := range []struct {
		name       string
		begin, end func()
	}{
		{"its API server hangs", func() { e.Hang(host) }, func() { e.NoError(host.Resume()) }},
		{"its API server is killed", func() { e.NoError(host.Kill()) }, func() { e.Restart(host) }},
		{"its controller-manager is killed", func() { m.Kill() }, func() { m = e.StartManagerNoElection() }},
	} {
		// The outages can't be subtests, because the processes that end an outage must outlive it.
		t.Log("Outage:", outage.name)
		silent, stop := e.HeartbeatingFakeAgent("silent", time.Now)
		a := e.StartAudit()
		stop()
		func() {
			outage.begin()
			defer outage.end()
			began := time.Now()
			e.Eventually("the grace to pass", func() error {
				return framework.ErrorUnless(time.Since(began) > pastGracePeriod, "it has not")
			})
			config.Patch(`{"data":{"level":"drifted"}}`)
			config.AwaitField("data.level", "info")
		}()
		e.AwaitDisconnected(silent.Name)
		wantUnchanged(e)
		a.WantNoDeletes(eu)
		e.FederateTo(eu.Name)
	}
}

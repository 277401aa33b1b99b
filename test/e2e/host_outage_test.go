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
	beating, _ := e.HeartbeatingFakeAgent("beating", time.Now)
	e.AwaitDisconnected(dead.Name)
	e.AwaitTopology(eu, `0 nodes in "" []`)
	// The dead one must not come to life either.
	wantUntouched := e.SnapshotMembers(eu.Name, beating.Name, dead.Name)

	for _, outage := range []struct {
		name       string
		begin, end func()
	}{
		{"its API server hangs", func() { e.Hang(host) }, func() { e.NoError(host.Resume()) }},
		{"its API server is killed", func() { e.NoError(host.Kill()) }, func() { e.Restart(host) }},
		{"its controller-manager is killed", func() { m.Kill() }, func() { m = e.StartManagerNoElection() }},
	} {
		// The outages can't be subtests, since what ends them must outlast them.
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
		wantUntouched(e)
		a.WantNoDeletes(eu)
		e.FederateTo(eu.Name)
	}
}

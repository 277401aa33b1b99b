package e2e

import (
	"testing"
	"time"
)

func TestHostOutageMarksNoMemberDown(t *testing.T) {
	e := newEnv(t)
	m := e.startAlone()
	dead, stop := e.beatingActor("dead", time.Now)
	stop()
	e.joinPull(eu, alone)
	name := e.createdIn(eu.Name)
	config := e.object(eu, name, "ConfigMap/settings")
	beating, _ := e.beatingActor("beating", time.Now)
	e.awaitSilent(dead.name)
	e.awaitTopology(eu, `0 nodes in "" []`)
	// The dead one must not come to life either.
	wantUntouched := e.rememberMembers(eu.Name, beating.name, dead.name)

	for _, outage := range []struct {
		name       string
		begin, end func()
	}{
		{"its API server hangs", func() { e.hang(host) }, func() { e.check(host.Resume()) }},
		{"its API server is killed", func() { e.check(host.Kill()) }, func() { e.restart(host) }},
		{"its controller-manager is killed", func() { m.Kill() }, func() { m = e.startAlone() }},
	} {
		// The outages can't be subtests, since what ends them must outlast them.
		t.Log("Outage:", outage.name)
		silent, stop := e.beatingActor("silent", time.Now)
		a := e.audit()
		stop()
		func() {
			outage.begin()
			defer outage.end()
			began := time.Now()
			e.eventually("the grace to pass", func() error { return unless(time.Since(began) > pastTheGrace, "it has not") })
			config.patch(`{"data":{"level":"drifted"}}`)
			config.await("data.level", "info")
		}()
		e.awaitSilent(silent.name)
		wantUntouched(e)
		a.wantNoDeletes(eu)
		e.createdIn(eu.Name)
	}
}

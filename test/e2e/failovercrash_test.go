package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// phase is a point in a move at which a scenario can make it wait.
type phase struct {
	order, failover string
	// stall sets up the wait, which standing describes. free ends it, or is nil if the move is over.
	stall, free func(mover)
	standing    string
}

// Each has ap to go on to, so a second move would show.
var phases = map[string]phase{
	"the toleration": {
		failover: "application: {tolerationSeconds: 3600}", standing: "FROM=Unhealthy",
		free: func(m mover) { m.patch("{spec: {failover: {" + onAppFailure + "}}}") },
	},
	"Waiting": {
		order: "FROM", failover: onAppFailure, standing: "FROM=Unhealthy FROM:Waiting",
		free: func(m mover) { m.patch(m.spell("{spec: {placement: {clusterNames: [FROM, TO, ap]}}}")) },
	},
	"Replacing": {
		failover: onAppFailure + ", gracePeriodSeconds: 3600", standing: "TO=Unhealthy FROM:Replacing",
		stall: func(m mover) { m.breakIn(m.to) }, free: func(m mover) { m.mendIn(m.to) },
	},
	"Purging": {
		failover: onAppFailure, standing: "TO=Healthy FROM:Purging",
		stall: func(m mover) { m.holdPodsIn(m.from) }, free: func(m mover) { m.releasePodsIn(m.from) },
	},
	"Purging under Immediately": {
		failover: onAppFailure + ", purgeMode: Immediately", standing: "FROM:Purging",
		stall: func(m mover) { m.holdPodsIn(m.from) }, free: func(m mover) { m.releasePodsIn(m.from) },
	},
	"the cooldown": {failover: onAppFailure, standing: "TO=Healthy FROM:Purged"},
}

func TestFailoverOutlastsACrash(t *testing.T) {
	e := newEnv(t)
	m := e.startAlone(noDelay, noCrowd, unpaced)
	pulling := e.joinMixed()

	tests := map[string]func(*env, route, func()){"in Kept": testKeptOutlastsACrash}
	for name, p := range phases {
		tests["in "+name] = p.test
	}
	e.sideBySide(along(tests, route{eu, us}, route{us, eu}), func() {
		m.Kill()
		pulling.Kill()
		e.startAlone(noDelay, noCrowd, unpaced)
		e.reviveAgent(pulling)
		e.settle(eu)
	})
}

// timersOf returns the times that deadlines are counted from.
func timersOf(s v1alpha1.FederatedWorkloadStatus) (times []string) {
	for _, c := range s.Clusters {
		times = append(times, fmt.Sprintf("%s: starting %v, unhealthy %v", c.Name, c.StartingSince, c.UnhealthySince))
	}
	for _, eviction := range s.Evictions {
		times = append(times, fmt.Sprintf("%s: evicted %v, grace %v", eviction.Cluster, eviction.Since, eviction.GraceSince))
	}
	return times
}

func (p phase) test(e *env, r route, crash func()) {
	m := e.mover(r, cmp.Or(p.order, "FROM, TO, ap"), p.failover)
	a := e.audit()
	if p.stall != nil {
		p.stall(m)
	}
	m.breakIn(r.from)
	before := timersOf(m.reach(p.standing))
	if strings.HasSuffix(p.standing, ":Purging") {
		m.awaitTerminating()
	}

	crash()
	e.wantEqual("timers", before, timersOf(m.reach(p.standing)))
	if p.free != nil {
		p.free(m)
	}
	m.awaitMoved()
	e.wantEqual("writes to the old member", []string{"delete deployments web"}, a.writesInside(r.from, m.namespace))
	e.wantEqual("writes to the new member", []string{"patch deployments web"}, a.writesInside(r.to, m.namespace))
	a.wantNoWritesFor(m.workload, ap)
	// The crash may have taken the event with it.
	if events := m.events("Evicted"); len(events) > 1 {
		e.Errorf("one move has the events %q", events)
	}
}

func testKeptOutlastsACrash(e *env, r route, crash func()) {
	m := e.mover(r, "FROM, TO, ap", onAppFailure+", purgeMode: Never")
	m.breakIn(r.from)
	m.awaitKept()
	a := e.audit()
	crash()
	m.awaitKept()
	a.wantNoWritesFor(m.workload, eu, us, ap)
}
